"""`gpudoctor check`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.machine import obtain
from gpudoctor.cli.output import emit, emit_json, exit_for

if TYPE_CHECKING:
    from gpudoctor.snapshot import Snapshot

Assume = Annotated[
    list[str] | None,
    typer.Option("--assume", metavar="KEY=VALUE", help="Judge the machine as if this were so: driver=580."),
]
Deep = Annotated[bool, typer.Option("--deep", help="Read the GPU code of every installed library. Slower.")]
Identify = Annotated[bool, typer.Option("--identify", help="Keep the host name, GPU UUIDs and user paths.")]


def command(
    python: options.Python = None,
    source: options.From = None,
    assume: Assume = None,
    deep: Deep = False,
    as_json: options.Json = False,
    output: options.Output = None,
    verbose: options.Verbose = False,
    fail_on: options.Fail = options.FailOn.error,
    identify: Identify = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT_S,
    compat: options.Compat = None,
) -> None:
    """Diagnose this machine, or a saved or pasted one."""
    snapshot = _snapshot(source, python, timeout, deep, identify)

    from gpudoctor.fixes import check_report
    from gpudoctor.matrix import load_matrix

    matrix = load_matrix(compat)
    if assume:
        from gpudoctor.fixes.assume import assume as assumed

        snapshot = assumed(snapshot, matrix, assume)
    report = check_report(snapshot, matrix)
    if as_json:
        emit_json(report, output)
    else:
        import io

        from gpudoctor.reports.console import make_console
        from gpudoctor.reports.terminal import print_check

        text = io.StringIO()
        print_check(make_console(text if output else None), report, verbose)
        if output:
            emit(text.getvalue().encode(), output)
    exit_for(report.status, fail_on)


def _snapshot(
    source: str | None, python: str | None, timeout: float, deep: bool, identify: bool
) -> "Snapshot":
    if not (deep and sys.stderr.isatty()):
        return obtain(source, python, timeout, deep=deep, identify=identify)
    from gpudoctor.reports.progress import progress_bar

    with progress_bar("Reading GPU code") as progress:
        return obtain(source, python, timeout, deep=deep, identify=identify, progress=progress)
