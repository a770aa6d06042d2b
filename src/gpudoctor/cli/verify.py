"""`gpudoctor verify`."""

import contextlib
import sys
from enum import Enum
from typing import Annotated, Any

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for
from gpudoctor.commands import TRIAL_TIMEOUT_S
from gpudoctor.verify.parts import PARTS

Part = Enum("Part", {part: part for part in PARTS}, type=str)  # type: ignore[misc]

Devices = Annotated[
    list[str] | None,
    typer.Option("--device", metavar="N[,N]", help="Only these GPUs, numbered as in cuda:N."),
]
Only = Annotated[list[Part] | None, typer.Option("--only", help="Only this part. May be repeated.")]
Burn = Annotated[
    float | None,
    typer.Option(
        "--burn", metavar="SECONDS", help="Then load all the GPUs and test their memory for this long."
    ),
]
Timeout = Annotated[
    float,
    typer.Option("--timeout", min=0.1, max=3600, metavar="SECONDS", help="The deadline for each trial."),
]


def command(
    device: Devices = None,
    only: Only = None,
    burn: Burn = None,
    python: options.Python = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    fail_on: options.Fail = FailOn.error,
    timeout: Timeout = TRIAL_TIMEOUT_S,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Run real kernels on the GPUs, and measure their links.

    It also tries each framework and the compiler.
    """
    from gpudoctor.commands.verify import verify

    parts = [part.value for part in only or ()]
    with _display(burn) as (progress, watch):
        report = verify(
            device=device or (),
            only=parts,
            python=python,
            timeout=timeout,
            shell=shell,
            compat=compat,
            progress=progress,
            burn=burn,
            watch=watch,
        )
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.verify import print_verify

        emit_text(print_verify, report, verbose)
    exit_for(report.status, fail_on)


def _display(burn: float | None) -> contextlib.AbstractContextManager[tuple[Any, Any]]:
    if not sys.stderr.isatty():
        return contextlib.nullcontext((None, None))
    from gpudoctor.render.terminal.burning import verify_display

    return verify_display(burn or 0)
