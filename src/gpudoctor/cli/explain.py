"""`gpudoctor explain`."""

import sys
from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for
from gpudoctor.commands import PROBE_TIMEOUT_S
from gpudoctor.errors import InputError

Subject = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TEXT|FILE|ID",
        help="An error message, a log file, or a finding id. Standard input if it is - or left out.",
        autocompletion=options.complete_id,
        show_default=False,
    ),
]
NoCheck = Annotated[bool, typer.Option("--no-check", help="List the possible causes; look at no machine.")]


def command(
    subject: Subject = None,
    no_check: NoCheck = False,
    source: options.From = None,
    python: options.Python = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    fail_on: options.Fail = FailOn.error,
    timeout: options.Timeout = PROBE_TIMEOUT_S,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Tie an error message to its cause on this machine.

    Given a finding id, print its manual.
    """
    from gpudoctor.commands.explain import explain

    if not subject and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("give an error message, a log file or a finding id, or pipe a log in")
    text = " ".join(subject).strip() if subject else "-"
    report = explain(
        text,
        no_check=no_check,
        source=source,
        python=python,
        timeout=timeout,
        shell=shell,
        compat=compat,
    )
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.explain import print_explanation

        emit_text(print_explanation, report, verbose)
    exit_for(report.status, fail_on)
