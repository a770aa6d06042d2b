"""The entry point."""

import os
import sys

from gpudoctor.search_paths import leave_the_folder_out

_INTERRUPTED = 130


def _probes_this_machine(arguments: list[str]) -> bool:
    elsewhere = any(word.startswith(("--from", "--help", "-h")) for word in arguments)
    return arguments[:1] in (["check"], ["envs"], ["snapshot"], ["fix"]) and not elsewhere


def main() -> None:
    leave_the_folder_out()
    if _probes_this_machine(sys.argv[1:]):
        from gpudoctor.probes.workers.head_start import head_start

        head_start()
    try:
        _leave(_run())
    except KeyboardInterrupt:
        _leave(_INTERRUPTED)


def _run() -> int:
    import gc
    import signal

    gc.set_threshold(1_000_000)  # collecting while modules load frees nothing
    for ending in (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP", "SIGQUIT")):
        if ending and signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))  # so that children are stopped
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a closed pipe must not read as exit status 1
    if sys.argv[1:3] == ["run", "--"] and sys.argv[3:]:  # with no flag to parse, the command starts sooner
        from gpudoctor.cli.run_command import run_command

        run_command(sys.argv[3:])
    if _probes_this_machine(sys.argv[1:]) and sys.argv[1] != "envs":  # which has many to read
        from gpudoctor.probes.python.second_reader import start_second_reader

        start_second_reader()
    if sys.argv[1:2] == ["check"]:
        from gpudoctor.cli.failures import status_of
        from gpudoctor.cli.plain_check import plain_check

        if check := plain_check(sys.argv[1:]):
            return status_of(check.run)
    from gpudoctor.cli.app import run

    return run(sys.argv[1:])


def _leave(status: int) -> None:
    """Exits without taking the interpreter apart, which is slow, and can wait on a probe that is stuck."""
    if children := sys.modules.get("gpudoctor.children"):
        children.stop_all()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            continue  # the reader has gone, which the status already says
    os._exit(status)


if __name__ == "__main__":
    main()
