"""`gpudoctor snapshot`."""

from gpudoctor.cli import options
from gpudoctor.cli.machine import obtain
from gpudoctor.cli.output import emit_json


def command(
    output: options.Output = None,
    python: options.Python = None,
    deep: options.Deep = False,
    identify: options.Identify = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT_S,
    json: options.Json = False,  # accepted like everywhere else: a snapshot is always JSON
) -> None:
    """Save this machine's facts, to judge, compare or share later."""
    emit_json(obtain(None, python, timeout, deep, identify), output)
