"""The report of `inspect`: each file with its code, then the findings."""

from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from gpudoctor.reports.console import mark, plain
from gpudoctor.reports.documents.inspect import InspectedFile, InspectReport
from gpudoctor.reports.finding_text import print_findings, print_unchecked, print_verdict

MAX_FILES = 6  # without -v
_STATES = {"native": "ok", "ptx": "note", "no": "error", None: "none"}
_FITS = {
    "native": "machine code",
    "ptx": "only PTX, which the driver compiles at first use,",
    "no": "no code",
}


def print_inspect(console: Console, report: InspectReport, verbose: bool) -> None:
    with_code = [each for each in report.files if each.targets]
    ranked = sorted(with_code, key=lambda each: (each.runs != "no", -max(each.counts.values())))
    shown = list(report.files) if verbose or not with_code else ranked[:MAX_FILES]
    if report.kind in ("wheel", "zip archive", "folder"):
        console.print(
            plain(report.path, "bold")
            + plain(f"  {report.kind}, GPU code in {len(with_code) or 'none'} of its files")
        )
        _print_rows(console, [("needs", " ".join(report.libraries))])
    for file in shown:
        about = ", ".join(filter(None, (file.kind, file.machine, file.cuda and f"CUDA {file.cuda}")))
        state = mark(console, _STATES[file.runs])
        console.print(Text(" ").join([state, plain(file.path, "bold"), plain(f" {about}")]))
        _print_rows(console, list(_rows(file, report, verbose)))
    if len(with_code) > len(shown):
        console.print(plain(f"{len(with_code) - len(shown)} more files: see them with -v\n", "dim"))
    print_findings(console, report.findings, verbose)
    print_unchecked(console, report.unchecked)
    if report.findings or (report.target.gpus and with_code):
        print_verdict(console, report)


def _rows(file: InspectedFile, report: InspectReport, verbose: bool) -> Iterator[tuple[str, str]]:
    def listed(targets: list[str]) -> str:
        return " ".join(f"{each}({file.counts[each]})" if verbose else each for each in targets)

    main = [each for each in file.targets if each not in file.partial_targets]
    ptx = [each for each in main if each.startswith("compute")]
    yield "machine code", listed([each for each in main if each not in ptx]) or "none"
    if ptx or any(each.startswith("sm") for each in main):
        yield "PTX", f"{listed(ptx)}, ISA {file.ptx_isa}" if ptx else "none"
    yield "a few kernels", listed(list(file.partial_targets))
    if verbose or report.kind == file.kind:
        yield "needs", " ".join(file.libraries)
    if file.runs:
        yield "has", f"{_FITS[file.runs]} for {report.target.gpu_names}"


def _print_rows(console: Console, rows: list[tuple[str, str]]) -> None:
    table = Table.grid(Column(min_width=13, style="dim"), Column(overflow="fold"), padding=(0, 2))
    for label, text in rows:
        if text:
            table.add_row(label, plain(text))
    console.print(Padding(table, (0, 0, 0, 2), expand=False))
    console.print()
