"""`gpudoctor check`."""

from typing import Annotated

import typer

from gpudoctor.cli import options
from gpudoctor.cli.check_answer import Format, answer, prepare_answer
from gpudoctor.cli.output import chosen_format, progress_on_terminal
from gpudoctor.commands import PROBE_TIMEOUT_S

Assume = Annotated[
    list[str] | None,
    typer.Option("--assume", metavar="KEY=VALUE", help="Judge the machine as if this were so: driver=580."),
]
PortCounters = Annotated[
    bool, typer.Option("--port-counters", help="Read the error counters of InfiniBand and RoCE ports.")
]


def command(
    python: options.Python = None,
    source: options.From = None,
    assume: Assume = None,
    deep: options.Deep = False,
    port_counters: PortCounters = False,
    require: options.Require = None,
    ignore: options.Ignore = None,
    fail_on: options.PolicyFail = None,
    config: options.Config = None,
    no_config: options.NoConfig = False,
    as_json: options.Json = False,
    format: Annotated[Format | None, options.FORMAT] = None,
    output: options.Output = None,
    verbose: options.Verbose = False,
    identify: options.Identify = False,
    timeout: options.Timeout = PROBE_TIMEOUT_S,
    shell: options.Shell = None,
    compat: options.Compat = None,
) -> None:
    """Diagnose this machine, or a saved or pasted one."""
    from gpudoctor.commands.check import check, shareable

    format = chosen_format(Format, format, as_json, output)
    is_public = format is Format.markdown and not identify  # it is made for a bug report
    prepare_answer(format)
    with progress_on_terminal("Reading GPU code", wanted=deep) as progress:
        checked = check(
            python=python,
            source=shareable(source, compat) if source and is_public else source,
            require=require or (),
            ignore=ignore or (),
            assume=assume or (),
            config=not no_config and (config or True),
            deep=deep,
            port_counters=port_counters,
            identify=identify,
            timeout=timeout,
            shell=shell,
            compat=compat,
            progress=progress,
        )
    answer(checked, format, fail_on, verbose, output)
