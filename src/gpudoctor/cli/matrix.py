"""`gpudoctor matrix`."""

from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for


def _version(flag: str, help: str) -> object:
    return typer.Option(flag, metavar="VERSION", help=help)


def command(
    gpus: options.Gpus = None,
    driver: options.Driver = None,
    cuda: Annotated[str | None, _version("--cuda", "The CUDA toolkit: 12.4.")] = None,
    rocm: Annotated[str | None, _version("--rocm", "The ROCm release: 6.4.")] = None,
    torch: Annotated[
        str | None, _version("--torch", "The PyTorch build: 2.5.1+cu124; 2.5.1 is PyPI's.")
    ] = None,
    gcc: Annotated[str | None, _version("--gcc", "The host compiler: 13.")] = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    fail_on: options.Fail = FailOn.error,
    os: options.Os = None,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Look up or judge any combination, with no hardware.

    One flag is a lookup, several are judged together, and none shows architectures against toolkits.
    """
    from gpudoctor.commands.matrix.report import matrix

    report = matrix(
        gpus or (),
        driver=driver,
        cuda=cuda,
        rocm=rocm,
        torch=torch,
        gcc=gcc,
        os=os.value if os else None,
        shell=shell,
        compat=compat,
    )
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.matrix import print_matrix

        emit_text(print_matrix, report, verbose)
    exit_for(report.status, fail_on)
