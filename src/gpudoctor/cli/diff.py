"""`gpudoctor diff`."""

from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for
from gpudoctor.commands import PROBE_TIMEOUT_S

Before = Annotated[
    str, typer.Argument(metavar="BEFORE", help="A snapshot, report or paste; - is standard input.")
]
After = Annotated[
    str | None, typer.Argument(metavar="[AFTER]", help="Another one. By default, this machine.")
]


def command(
    before: Before,
    after: After = None,
    python: options.Python = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    fail_on: options.Fail = FailOn.error,
    timeout: options.Timeout = PROBE_TIMEOUT_S,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Show what changed between two machines.

    It also lists the findings that came or went.
    """
    from gpudoctor.commands.diff import diff

    other = None if after is None else options.FileName(after)
    report = diff(options.FileName(before), other, python=python, timeout=timeout, shell=shell, compat=compat)
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.diff import print_diff

        emit_text(print_diff, report, verbose)
    exit_for(report.status, fail_on)
