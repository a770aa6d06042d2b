"""The command line: builds the commands, and runs the one that is named."""

import importlib
from typing import Annotated, Any

import typer
import typer.core

from gpudoctor import __version__
from gpudoctor.cli.failures import status_of
from gpudoctor.errors import InputError

GROUPS = {
    "Commands": ("check", "fix", "matrix"),
    "When a program fails": ("explain", "run", "envs", "inspect"),
    "Before you install or run": ("install", "fit", "preflight", "verify"),
    "Over time, and across machines": ("snapshot", "diff", "fleet"),
    "For programs and agents": ("schema", "mcp"),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)


class _Grouped(typer.core.TyperGroup):
    """typer groups commands only in its boxed help, which is slow to load."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, names in GROUPS.items():
            summaries = {name: self.commands[name].get_short_help_str(formatter.width) for name in names}
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpudoctor {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A doctor for CUDA and ROCm stacks. Start with `gpudoctor check`."""


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_Grouped,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        module = importlib.import_module(f"gpudoctor.cli.{name}")
        app.command(name, context_settings=getattr(module, "SETTINGS", None))(module.command)
    return app


def run(arguments: list[str]) -> int:
    return status_of(lambda: _parse_and_run(arguments))


def _parse_and_run(arguments: list[str]) -> None:
    _refuse_second_python(arguments)
    named = tuple(name for name in COMMANDS if arguments[:1] == [name])
    build(named or COMMANDS)(arguments, prog_name="gpudoctor")


def _refuse_second_python(arguments: list[str]) -> None:
    """The parser would keep the last one, and say nothing."""
    if arguments[:1] == ["run"] and "--" not in arguments:
        return  # they may be the command's
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if sum(word.partition("=")[0] == "--python" for word in ours) > 1:
        raise InputError("--python takes one environment; `gpudoctor envs FIRST SECOND` compares several")
