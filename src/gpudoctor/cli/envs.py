"""`gpudoctor envs`."""

from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for, progress_on_terminal
from gpudoctor.commands import PROBE_TIMEOUT_S

Folders = Annotated[
    list[str] | None, typer.Argument(metavar="[FOLDER...]", help="Also look under these.", show_default=False)
]


def command(
    folders: Folders = None,
    fail_on: options.Fail = FailOn.error,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    identify: options.Identify = False,
    timeout: options.Timeout = PROBE_TIMEOUT_S,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Judge every environment, Jupyter kernel and application here."""
    from gpudoctor.commands.envs import envs

    with progress_on_terminal("Reading environments") as progress:
        report = envs(
            folders or (), identify=identify, timeout=timeout, shell=shell, compat=compat, progress=progress
        )
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.envs import print_envs

        emit_text(print_envs, report, verbose)
    exit_for(report.status, fail_on)
