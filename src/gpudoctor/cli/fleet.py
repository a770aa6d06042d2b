"""`gpudoctor fleet`."""

from enum import Enum
from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, chosen_format, emit, emit_json, emit_text, exit_for


class Format(str, Enum):
    text = "text"
    json = "json"
    html = "html"


Paths = Annotated[
    list[str], typer.Argument(metavar="FILE-OR-FOLDER...", help="Snapshots or reports, one for each machine.")
]


def command(
    paths: Paths,
    require: options.Require = None,
    ignore: options.Ignore = None,
    fail_on: options.PolicyFail = None,
    config: options.Config = None,
    no_config: options.NoConfig = False,
    as_json: options.Json = False,
    format: Annotated[Format | None, options.FORMAT] = None,
    output: options.Output = None,
    verbose: options.Verbose = False,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Summarise many machines: causes, stacks and the odd ones out."""
    from gpudoctor.commands.fleet import fleet

    format = chosen_format(Format, format, as_json, output)
    settings = not no_config and (config or True)
    judged = fleet(
        paths,
        require=require or (),
        ignore=ignore or (),
        config=settings,
        shell=shell,
        compat=compat,
        skip=output,
    )
    if format is Format.json:
        emit_json(judged.report, output)
    elif format is Format.html:
        from gpudoctor.render.formats.fleet_page import render

        emit(render(judged.report), output)
    else:
        from gpudoctor.render.text.fleet import print_fleet

        emit_text(print_fleet, judged.report, verbose, output)
    exit_for(judged.report.status, fail_on or FailOn(judged.fail_on or "error"))
