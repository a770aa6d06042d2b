"""Options that several commands share."""

from enum import Enum
from typing import Annotated

import typer

from gpudoctor.cli.output import FailOn


class FileName(str):
    """A word of the command line that is a path, even if it holds a line break."""

    def __fspath__(self) -> str:
        return str(self)


class ShellChoice(str, Enum):
    sh = "sh"
    fish = "fish"
    cmd = "cmd"
    powershell = "powershell"


class OsChoice(str, Enum):
    linux = "linux"
    windows = "windows"
    wsl = "wsl"


def complete_id(incomplete: str) -> list[str]:
    from gpudoctor.rules.registry import all_rules

    return sorted(id for id in all_rules() if id.startswith(incomplete))


def complete_gpu(incomplete: str) -> list[str]:
    from gpudoctor.catalog import load_catalog
    from gpudoctor.catalog.names import completions

    return completions(load_catalog(), incomplete)


Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
AlwaysJson = Annotated[bool, typer.Option("--json", help="Changes nothing: the output is always JSON.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show passing detail too.")]
Fail = Annotated[FailOn, typer.Option("--fail-on", help="The least severity that gives exit status 1.")]
Python = Annotated[
    str | None,
    typer.Option("--python", metavar="PATH", help="The interpreter, environment or project to inspect."),
]
From = Annotated[
    str | None,
    typer.Option(
        "--from",
        parser=FileName,
        metavar="FILE",
        help="Judge a snapshot, report or paste; - is standard input.",
    ),
]
Gpus = Annotated[
    list[str] | None,
    typer.Option(
        "--gpu",
        metavar="NAME",
        autocompletion=complete_gpu,
        help="Answer for this GPU: rtx4060, mi300x, sm_89, 10de:2882. Repeatable.",
    ),
]
Driver = Annotated[
    str | None,
    typer.Option("--driver", metavar="VERSION", help="Answer for this NVIDIA driver: 535, 566.36."),
]
Shell = Annotated[
    ShellChoice | None,
    typer.Option("--shell", case_sensitive=False, help="Write commands for this shell, not the running one."),
]
Os = Annotated[
    OsChoice | None,
    typer.Option("--os", case_sensitive=False, help="Answer for this system, not the running one."),
]
PythonVersion = Annotated[
    str | None, typer.Option("--python-version", metavar="X.Y", help="Answer for this Python.")
]
Timeout = Annotated[
    float,
    typer.Option("--timeout", min=0.1, max=3600, metavar="SECONDS", help="The deadline for all probes."),
]
Compat = Annotated[
    str | None,
    typer.Option(
        "--compat", envvar="GPUDOCTOR_COMPAT", metavar="DIR", help="Lay this data over the bundled."
    ),
]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="FILE", help="Write this file, whole or not at all.")
]
Deep = Annotated[bool, typer.Option("--deep", help="Read every installed package that holds GPU code.")]
Identify = Annotated[bool, typer.Option("--identify", help="Keep the host name, GPU UUIDs and user paths.")]
FORMAT = typer.Option("--format", help="By default text, or what -o's ending names.")

# A pipeline's policy.
Require = Annotated[
    list[str] | None,
    typer.Option(
        "--require", metavar="CONDITION", help='Fail unless this holds: "gpus>=8", "vram>=80GB", torch.'
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore",
        metavar="ID",
        help="Waive a finding, or a family such as pcie.",
        autocompletion=complete_id,
    ),
]
Config = Annotated[
    str | None,
    typer.Option(
        "--config",
        envvar="GPUDOCTOR_CONFIG",
        metavar="FILE",
        help="Read this, not the nearest gpudoctor.toml.",
    ),
]
NoConfig = Annotated[bool, typer.Option("--no-config", help="Read no settings file.")]
PolicyFail = Annotated[
    FailOn | None,
    typer.Option("--fail-on", help="The least severity that gives exit status 1.  [default: error]"),
]
