"""The usual forms of `gpudoctor check`, which need no parser. Loading typer takes a tenth of a check."""

from typing import NamedTuple

from gpudoctor.cli.check_answer import Format, answer, prepare_answer


class PlainCheck(NamedTuple):
    python: str | None
    format: Format

    def run(self) -> None:
        from gpudoctor.commands.check import check

        prepare_answer(self.format)
        answer(check(python=self.python), self.format)


def plain_check(arguments: list[str]) -> PlainCheck | None:
    """None for any other words, which are typer's to take or refuse."""
    match arguments:
        case ["check", "--json", *rest] | ["check", *rest, "--json"]:
            format = Format.json
        case ["check", *rest]:
            format = Format.text
        case _:
            return None
    match rest:
        case []:
            return PlainCheck(None, format)
        case ["--python", python] if not python.startswith("-"):
            return PlainCheck(python, format)
    return None
