"""The terminal form of `gpudoctor explain`."""

import inspect

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from gpudoctor.reports.console import plain
from gpudoctor.reports.documents.explain import ExplainReport, RecognisedMessage
from gpudoctor.reports.finding_text import print_findings, print_unchecked
from gpudoctor.rules.registry import all_rules


def print_explanation(console: Console, report: ExplainReport, verbose: bool) -> None:
    if report.manual is not None:
        _print_manual(console, report.causes[0], report.manual)
        return
    if not report.recognised:
        console.print(plain("Unknown: this text holds no error message that gpudoctor knows.", "bold"))
    for message in report.messages:
        _print_message(console, message, report, verbose)
    if report.findings:
        console.print(
            plain(f"The {'causes' if len(report.findings) > 1 else 'cause'} on this machine", "bold")
        )
        print_findings(console, report.findings, verbose)
    if report.checked and report.unchecked and (verbose or (report.causes and not report.findings)):
        print_unchecked(console, report.unchecked)
    for line in _closing(report):
        console.print(plain(line))


def _print_manual(console: Console, id: str, manual: str) -> None:
    console.print(plain(id, "bold"))
    for paragraph in manual.split("\n\n"):
        console.print()
        console.print(plain(" ".join(paragraph.split())))


def _print_message(
    console: Console, message: RecognisedMessage, report: ExplainReport, verbose: bool
) -> None:
    place = plain(f"line {message.line}: " if message.line > 1 else "", "dim")
    console.print(place + plain(message.text, "bold"))
    _indented(console, plain(message.meaning), 2)
    if verbose or not report.findings:
        if message.causes:
            _indented(console, plain("Possible causes, likeliest first:"), 2)
        for cause in message.causes:
            _indented(console, plain(cause, "cyan") + plain(f"  {_summary(cause)}"), 4)
        if message.other_cause:
            lead = "Apart from these" if message.causes else "What to look for"
            _indented(console, plain(f"{lead}: {message.other_cause}"), 2)
    console.print()


def _indented(console: Console, text: Text, columns: int) -> None:
    console.print(Padding(text, (0, 0, 0, columns), expand=False))


def _summary(id: str) -> str:
    """The first paragraph of its manual."""
    rule = all_rules().get(id)
    return " ".join(inspect.cleandoc(rule.docstring).partition("\n\n")[0].split()) if rule else ""


def _closing(report: ExplainReport) -> list[str]:
    lines = []
    if not report.recognised and not report.other_findings:
        lines.append("Pass the whole log if this is a part of one, or run `gpudoctor check`.")
    elif report.causes and not report.checked:
        lines.append("Run this without --no-check, on that machine, to see which cause it has.")
    elif report.causes and not report.findings:
        lines.append(
            "None of these causes was found. If the program ran on another machine or in another "
            "environment, pass that with --from or --python."
        )
    if report.other_findings:
        lines.append(f"Found besides: {', '.join(report.other_findings)}. `gpudoctor check` shows more.")
    return lines
