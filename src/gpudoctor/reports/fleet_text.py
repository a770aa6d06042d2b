"""The text of `gpudoctor fleet`. Without -v, its length does not grow with the fleet."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from gpudoctor.fleet.groups import Cause, Outlier, StackGroup
from gpudoctor.reports.console import STYLES, mark, plain
from gpudoctor.reports.documents.fleet import FleetReport
from gpudoctor.reports.finding_text import print_fix
from gpudoctor.reports.fleet_wording import FACTS, counted, host_list, summary, usual

_Item = TypeVar("_Item")
_NAMES, _VARIANTS, _ROWS = 8, 2, 12


def print_fleet(console: Console, report: FleetReport, verbose: bool) -> None:
    page = _Page(console, verbose)
    page.stacks(report.stacks)
    page.outliers(report.outliers)
    causes = [cause for cause in report.causes if verbose or cause.severity != "note"]
    page.heading("Findings", causes)
    for cause in causes:
        page.cause(cause)
    unreadable = [machine for machine in report.machines if machine.unreadable]
    page.heading("Unreadable", unreadable)
    for machine in page.first(unreadable):
        page.marked("error", plain(f"{machine.name}: {machine.unreadable}"))
    console.print()
    if notes := len(report.causes) - len(causes):
        console.print(plain(f"-v shows {counted(notes, 'note')}.", "dim"))
    page.marked(report.status, plain(summary(report.counts), f"bold {STYLES[report.status]}"))


class _Page:
    def __init__(self, console: Console, verbose: bool) -> None:
        self._console, self._verbose, self._started = console, verbose, False

    def heading(self, title: str, items: Sequence[object]) -> None:
        if items:
            self._console.print(Text("\n" * self._started + title, "bold underline"))
            self._started = True

    def stacks(self, stacks: Sequence[StackGroup]) -> None:
        self.heading("Stacks", stacks)
        width = len(f"{len(stacks[0].machines):,}") if stacks else 0
        for stack in self.first(stacks):
            parts = (stack.gpus, stack.driver and f"driver {stack.driver}", stack.toolkit, stack.frameworks)
            known = [part for part in parts if part not in (None, "none")]
            text = Text.assemble(
                plain(", ".join(known) or "nothing known"), "\n", self._names(stack.machines)
            )
            self._beside(Text(f"{len(stack.machines):>{width},}", "bold"), text)

    def outliers(self, outliers: Sequence[Outlier]) -> None:
        self.heading("Odd ones out", outliers)
        for odd in self.first(outliers):
            what = plain(f": {FACTS.get(odd.fact, odd.fact)} {odd.value}")
            self.marked(
                "note", Text.assemble(self._names(odd.machines), what, "\n", plain(usual(odd), "dim"))
            )

    def cause(self, cause: Cause) -> None:
        reach = f"  {cause.severity}{', waived' * cause.waived}, {counted(len(cause.machines), 'machine')}"
        title = Text.assemble(plain(cause.id, f"bold {STYLES[cause.severity]}"), plain(reach, "dim"))
        self.marked("none" if cause.waived else cause.severity, title)
        fixes = set()
        for variant in cause.variants[: None if self._verbose else _VARIANTS]:
            self._indented(Text.assemble(self._names(variant.machines), ": ", plain(variant.finding.title)))
            for fix in () if cause.waived else variant.finding.fixes[:1]:
                if fix not in fixes:
                    print_fix(self._console, fix)
                fixes.add(fix)
        named = {name for variant in cause.variants[:_VARIANTS] for name in variant.machines}
        if not self._verbose and (others := [name for name in cause.machines if name not in named]):
            self._indented(Text.assemble(self._names(others), ": the same, in other words (see -v)"))

    def first(self, items: Sequence[_Item]) -> Iterator[_Item]:
        yield from items if self._verbose else items[:_ROWS]
        if not self._verbose and len(items) > _ROWS:
            self._console.print(plain(f"-v shows {len(items) - _ROWS:,} more.", "dim"))

    def marked(self, state: str, text: Text) -> None:
        self._beside(mark(self._console, state), text)

    def _beside(self, label: Text, text: Text) -> None:
        grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
        grid.add_row(label, text)
        self._console.print(grid)

    def _indented(self, text: Text) -> None:
        self._console.print(Padding(text, (0, 0, 0, 2), expand=False))

    def _names(self, names: Sequence[str]) -> Text:
        return plain(host_list(names, None if self._verbose else _NAMES), "cyan")
