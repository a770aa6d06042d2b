"""Options that several commands share."""

from enum import Enum
from typing import Annotated

import typer

DEFAULT_TIMEOUT_S = 10.0


class FailOn(str, Enum):
    error = "error"
    warning = "warning"
    never = "never"


def complete_id(incomplete: str) -> list[str]:
    from gpudoctor.rules.registry import all_rules

    return sorted(id for id in all_rules() if id.startswith(incomplete))


Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show passing detail too.")]
Fail = Annotated[FailOn, typer.Option("--fail-on", help="The least severity that gives exit status 1.")]
Python = Annotated[
    str | None,
    typer.Option("--python", metavar="PATH", help="The interpreter or environment to inspect."),
]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="FILE", help="Judge a snapshot, report or paste; - is standard input."),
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
