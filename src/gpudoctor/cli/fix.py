"""`gpudoctor fix`."""

import os
from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit, emit_json, emit_text, exit_for
from gpudoctor.commands import PROBE_TIMEOUT_S
from gpudoctor.errors import InputError
from gpudoctor.shell import written_for

_SCRIPT_ENDINGS = {".fish": "fish", ".bat": "cmd", ".cmd": "cmd", ".ps1": "powershell"}

Script = Annotated[bool, typer.Option("--script", help="Print the plan as a shell script.")]
Apply = Annotated[bool, typer.Option("--apply", help="Run the steps inside the Python environment.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="With --apply: do not ask first.")]


def command(
    python: options.Python = None,
    source: options.From = None,
    script: Script = False,
    apply: Apply = False,
    yes: Yes = False,
    as_json: options.Json = False,
    output: options.Output = None,
    fail_on: options.Fail = FailOn.error,
    timeout: options.Timeout = PROBE_TIMEOUT_S,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Print one ordered plan that clears the findings."""
    _check_flags(source, script, apply, yes, as_json, output)
    if apply:
        from gpudoctor.cli.fix_apply import TerminalConversation
        from gpudoctor.commands.fix_apply import apply_fix

        user = TerminalConversation(yes, as_json)
        with written_for(shell, here=True):
            report = apply_fix(user, python=python, timeout=timeout, compat=compat)
    else:
        from gpudoctor.commands.fix import fix

        implied = _SCRIPT_ENDINGS.get(os.path.splitext(output or "")[1].lower()) if script else None
        report = fix(
            python=python,
            source=source,
            script=script,
            shell=shell or implied,
            timeout=timeout,
            compat=compat,
        )
    if as_json:
        emit_json(report, output)
    elif script:
        from gpudoctor.render.formats.fix_script import render

        emit(render(report), output)
    elif not apply:
        from gpudoctor.render.text.fix import print_plan

        emit_text(print_plan, report, False, output)
    exit_for(report.status_after, fail_on)


def _check_flags(
    source: str | None, script: bool, apply: bool, yes: bool, as_json: bool, output: str | None
) -> None:
    if script and (as_json or apply):
        raise InputError(f"--script cannot go with {'--json' if as_json else '--apply'}")
    if apply and source is not None:
        raise InputError("--apply changes this machine, so it cannot go with --from")
    if apply and output and not as_json:
        raise InputError("with --apply, --output needs --json")
    if yes and not apply:
        raise InputError("--yes goes with --apply")
