"""Prints what `gpudoctor check` found."""

from enum import Enum
from typing import TYPE_CHECKING

from gpudoctor.cli.output import FailOn, emit, emit_json, emit_text, exit_for

if TYPE_CHECKING:
    from gpudoctor.commands.gate import Gated
    from gpudoctor.findings import CheckReport


class Format(str, Enum):
    text = "text"
    json = "json"
    markdown = "markdown"
    junit = "junit"
    prometheus = "prometheus"
    nfd = "nfd"


def prepare_answer(format: Format) -> None:
    if format is Format.text:
        from gpudoctor.commands.check import import_while_probing

        import_while_probing("gpudoctor.render.text.check", "gpudoctor.render.terminal.capture")


def answer(
    checked: "Gated[CheckReport]",
    format: Format,
    fail_on: FailOn | None = None,
    verbose: bool = False,
    output: str | None = None,
) -> None:
    fail_on = fail_on or FailOn(checked.fail_on or "error")
    if format is Format.json:
        emit_json(checked.report, output)
    elif format is Format.text:
        from gpudoctor.render.text.check import print_check

        emit_text(print_check, checked.report, verbose, output)
    else:
        emit(_render(format, checked, fail_on), output)
    exit_for(checked.report.status, fail_on)


def _render(format: Format, checked: "Gated[CheckReport]", fail_on: FailOn) -> str:
    report, outcomes = checked.report, checked.outcomes
    if format is Format.markdown:
        from gpudoctor.render.formats import markdown

        return markdown.render(report)
    if format is Format.junit:
        from gpudoctor.render.formats import junit

        return junit.render(report, outcomes, warnings_fail=fail_on is FailOn.warning)
    if format is Format.prometheus:
        from gpudoctor.render.formats import prometheus

        return prometheus.render(report, checked.catalog, outcomes)
    from gpudoctor.render.formats import nfd

    return nfd.render(report, checked.catalog, outcomes)
