"""`gpudoctor inspect`."""

from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for

Path = Annotated[str, typer.Argument(metavar="PATH", help="A library, program, fatbin, wheel or folder.")]


def command(
    path: Path,
    gpus: options.Gpus = None,
    driver: options.Driver = None,
    source: options.From = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    fail_on: options.Fail = FailOn.error,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Show the GPU code in a library, program or wheel.

    It also says whether that code runs. The file is never loaded.
    """
    from gpudoctor.commands.inspect import inspect

    report = inspect(path, gpu=gpus or (), driver=driver, source=source, shell=shell, compat=compat)
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.inspect import print_inspect

        emit_text(print_inspect, report, verbose)
    exit_for(report.status, fail_on)
