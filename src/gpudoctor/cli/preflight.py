"""`gpudoctor preflight`."""

from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.output import FailOn, emit_json, emit_text, exit_for

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...", help="Dockerfiles, Compose files, dependency lists, or folders of them."
    ),
]
BuildArgs = Annotated[
    list[str] | None,
    typer.Option("--build-arg", metavar="NAME=VALUE", help="As for docker build. Repeatable."),
]
Stage = Annotated[
    str | None, typer.Option("--target", metavar="STAGE", help="Judge this stage, not the last.")
]
Context = Annotated[
    str | None,
    typer.Option("--context", metavar="DIR", help="The folder that a Dockerfile's COPY reads from."),
]
Extras = Annotated[
    list[str] | None, typer.Option("--extra", metavar="NAME", help="A project's extra or group. Repeatable.")
]
Profiles = Annotated[
    list[str] | None, typer.Option("--profile", metavar="NAME", help="As for docker compose. Repeatable.")
]
Resolve = Annotated[
    bool, typer.Option("--resolve", help="Let uv find what the packages pull in. Uses the network.")
]


def command(
    files: Files,
    gpus: options.Gpus = None,
    driver: options.Driver = None,
    source: options.From = None,
    build_args: BuildArgs = None,
    stage: Stage = None,
    context: Context = None,
    extras: Extras = None,
    profiles: Profiles = None,
    resolve: Resolve = False,
    python_version: options.PythonVersion = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    fail_on: options.Fail = FailOn.error,
    os: options.Os = None,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Judge a Dockerfile or requirements before they are built.

    It also reads Compose, pyproject.toml, pixi.toml, lock files and conda's lists.
    """
    from gpudoctor.commands.preflight import preflight

    report = preflight(
        files,
        gpu=gpus or (),
        driver=driver,
        source=source,
        build_arg=build_args or (),
        target=stage,
        context=context,
        extra=extras or (),
        profile=profiles or (),
        resolve=resolve,
        python_version=python_version,
        os=os.value if os else None,
        shell=shell,
        compat=compat,
    )
    if as_json:
        emit_json(report)
    else:
        from gpudoctor.render.text.preflight import print_preflight

        emit_text(print_preflight, report, verbose)
    exit_for(report.status, fail_on)
