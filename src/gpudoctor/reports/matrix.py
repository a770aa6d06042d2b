"""Prints the answer of `matrix`: sheets for a lookup, and findings for a combination."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpudoctor.matrix.flags import CompileFlags
from gpudoctor.matrix.sheets import GpuSheet
from gpudoctor.reports import matrix_wording as wording
from gpudoctor.reports.console import plain
from gpudoctor.reports.documents.matrix import MatrixReport
from gpudoctor.reports.finding_text import print_findings, print_unchecked, print_verdict
from gpudoctor.reports.matrix_grid import print_grid
from gpudoctor.reports.matrix_wording import Lines
from gpudoctor.shell import quote
from gpudoctor.snapshot import Gpu

_LABEL_WIDTH = 13
_NARROWEST_COLUMN = 28


def print_matrix(console: Console, report: MatrixReport, verbose: bool = False) -> None:
    snapshot = report.snapshot
    parts = [snapshot.gpus, snapshot.nvidia.version, snapshot.builds, snapshot.compilers]
    combination = sum(map(bool, parts)) + len(snapshot.toolkits or ()) > 1
    for grid in report.grids:
        print_grid(console, grid)
        console.print()
    if combination and not verbose:
        _print_judged(console, report)
    else:
        _print_sheets(console, report)
    print_findings(console, report.findings, verbose)
    print_unchecked(console, report.unchecked)
    if combination or report.findings:
        print_verdict(console, report)
    else:
        console.print(plain(f"Data as of {report.as_of}.", "dim"))


def _print_judged(console: Console, report: MatrixReport) -> None:
    """What the flags were taken to mean."""
    snapshot = report.snapshot
    driver = snapshot.nvidia
    torch = next(iter(snapshot.builds), None)
    chosen = [each.variant for each in report.torch.variants if each.pypi_default] if report.torch else []
    from_pypi = torch and chosen and "+" not in torch.version
    lines = {
        "GPU": "\n".join(_gpu_summary(each) for each in report.gpus),
        "Driver": (driver.version or "") + (f", for CUDA up to {driver.cuda}" if driver.cuda else ""),
        "Toolkit": ", ".join(each.label for each in snapshot.toolkits or ()),
        "Compiler": ", ".join(f"GCC {each.version}" for each in snapshot.compilers or ()),
        "PyTorch": (torch.version if torch else "") + (f" from PyPI ({chosen[0]})" if from_pypi else ""),
    }
    _print_table(console, [], [lines])
    if report.compile and report.gpus[1:]:
        _print_flags(console, report.compile, report.gpus)


def _gpu_summary(sheet: GpuSheet) -> str:
    kind = ", ".join(filter(None, [sheet.generation, sheet.arch]))
    members = ", ".join(Gpu(sheet.vendor, each.name).label for each in sheet.members)
    return f"{_title(sheet)} ({kind})" + (f": any of {members}" if members else "")


def _title(sheet: GpuSheet) -> str:
    return Gpu(sheet.vendor, sheet.name).label


def _print_sheets(console: Console, report: MatrixReport) -> None:
    abreast = max(1, (console.width - _LABEL_WIDTH) // _NARROWEST_COLUMN)
    for start in range(0, len(report.gpus), abreast):
        sheets = report.gpus[start : start + abreast]
        _print_table(console, [_title(each) for each in sheets], [wording.gpu_lines(each) for each in sheets])
    commands = {
        _title(s): s.recommended.install for s in report.gpus if s.recommended and s.recommended.install
    }
    for title, command in commands.items():
        _print_commands(console, f"Install PyTorch for the {title}:", [command])
    if report.compile:
        _print_flags(console, report.compile, report.gpus)
    for title, lines in _lookups(report):
        _print_table(console, [title], [lines])


def _lookups(report: MatrixReport) -> Iterator[tuple[str, Lines]]:
    if report.driver:
        yield f"NVIDIA driver {report.driver.version}", wording.driver_lines(report.driver)
    if report.cuda:
        yield f"CUDA {report.cuda.version}", wording.cuda_lines(report.cuda)
    if report.rocm:
        yield f"ROCm {report.rocm.version}", wording.rocm_lines(report.rocm)
    if report.torch:
        yield (
            f"PyTorch {report.torch.version} on Linux {report.torch.machine}",
            wording.torch_lines(report.torch),
        )
    if report.gcc:
        yield f"GCC {report.gcc.version}", wording.gcc_lines(report.gcc)


def _print_table(console: Console, titles: Sequence[str], columns: Sequence[Lines]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    for _ in columns:
        table.add_column(overflow="fold")
    if titles:
        table.add_row("", *(plain(each, "bold") for each in titles))
    for label in columns[0]:
        if any(each[label] for each in columns):
            cells = (Text("\n").join(map(plain, (each[label] or "-").split("\n"))) for each in columns)
            table.add_row(plain(label), *cells)
    for segments in console.render_lines(table, pad=False):
        line = Text.assemble(*((each.text, each.style or "") for each in segments))
        line.rstrip()  # rich pads every cell, which shows in a paste
        console.print(line, soft_wrap=True)
    console.print()


def _print_flags(console: Console, flags: CompileFlags, sheets: Sequence[GpuSheet]) -> None:
    """One GPU gets only PyTorch's setting, to keep its sheet on one screen."""
    commands = []
    if flags.torch_cuda_arch_list:
        commands.append(f"export TORCH_CUDA_ARCH_LIST={quote(flags.torch_cuda_arch_list)}")
        if sheets[1:]:
            commands.append(f"nvcc {flags.gencode}")
            commands.append(f"cmake -DCMAKE_CUDA_ARCHITECTURES={quote(flags.cmake_cuda_architectures or '')}")
    elif sum(each.vendor == "nvidia" for each in sheets) > 1:
        console.print("These GPUs need different CUDA toolkits, so compile for each apart.\n")
    if flags.pytorch_rocm_arch:
        commands.append(f"export PYTORCH_ROCM_ARCH={quote(flags.pytorch_rocm_arch)}")
    if commands:
        toolkits = f", with CUDA {wording.span(flags.cuda)}" if flags.cuda and sheets[1:] else ""
        _print_commands(console, f"Compile for {'them' if sheets[1:] else 'it'}{toolkits}:", commands)


def _print_commands(console: Console, heading: str, commands: Sequence[str]) -> None:
    console.print(plain(heading))
    for command in commands:
        console.print(plain(f"  {command}", "cyan"), soft_wrap=True)
    console.print()
