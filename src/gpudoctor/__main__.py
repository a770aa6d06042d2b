"""The entry point."""

import sys


def _probes_this_machine(arguments: list[str]) -> bool:
    elsewhere = any(word.startswith(("--from", "--help", "-h")) for word in arguments)
    return arguments[:1] in (["check"], ["snapshot"], ["fix"]) and not elsewhere


def main() -> int:
    if _probes_this_machine(sys.argv[1:]):
        from gpudoctor.probes.workers.launch import head_start

        head_start()
    from gpudoctor.cli.app import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
