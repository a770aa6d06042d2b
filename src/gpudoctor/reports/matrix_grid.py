"""Draws architectures against toolkit releases."""

from itertools import groupby

from rich.console import Console
from rich.text import Text

from gpudoctor.matrix.grid import Grid, GridRow
from gpudoctor.reports.console import mark, plain
from gpudoctor.snapshot import STACK_NAMES
from gpudoctor.versions import major

_LEGENDS = {
    "cuda": {"ok": "targets it", "warning": "targets it, but lacks features of it"},
    "rocm": {"ok": "supported", "warning": "unsupported, but has code for it"},
}
_STATES = {"full": "ok", "limited": "warning"}
_LABEL_WIDTH = 16


def print_grid(console: Console, grid: Grid) -> None:
    """Neighbouring releases that agree share a column, so that it fits in 80."""
    columns = [list(run) for _, run in groupby(range(len(grid.releases)), lambda at: _column(grid, at))]
    firsts = [grid.releases[run[0]] for run in columns]
    lasts = [grid.releases[run[-1]] if run[1:] else "" for run in columns]
    widths = [max(len(first), len(last)) for first, last in zip(firsts, lasts, strict=True)]

    def line(label: str, cells: list[Text], style: str = "") -> None:
        for cell, width in zip(cells, widths, strict=True):
            cell.align("center", width)
        text = Text(" ").join([plain(label.ljust(_LABEL_WIDTH), style), *cells])
        text.rstrip()
        console.print(text, soft_wrap=True)

    line(f"{STACK_NAMES[grid.stack]} from", [plain(each, "bold") for each in firsts], "bold")
    line("     to", [plain(each, "bold") for each in lasts], "bold")
    for row in grid.rows:
        states = [_STATES.get(row.support[run[0]]) for run in columns]
        line(_label(row), [mark(console, state) if state else plain(".", "dim") for state in states])
    legend = [Text.assemble(mark(console, state), f" {text}") for state, text in _LEGENDS[grid.stack].items()]
    console.print(Text("   ").join(legend))


def _column(grid: Grid, at: int) -> tuple[object, ...]:
    return (major(grid.releases[at]), *(row.support[at] for row in grid.rows))


def _label(row: GridRow) -> str:
    label = f"{row.arch} {row.generation}"
    return label if len(label) <= _LABEL_WIDTH else label.rpartition(" ")[0]
