"""A lookup against the cost of importing typer and rich. Fails if one takes more than twice as long."""

import compileall
import os
import statistics
import subprocess
import sys
import time

import gpudoctor

RUNS = 21
LIMIT = 2.0
BASELINE = "import typer, rich.table"
LOOKUPS = ("--gpu rtx4060", "--gpu rtx4060 --json", "--driver 535", "--torch 2.5.1", "")
JUDGED = ("--gpu rtx4060 --cuda 11.8", "--gpu rtx5070 --torch 2.5.1+cu124")  # these prove fixes too


def seconds(command):
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    if done.returncode > 1:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start


def main():
    compileall.compile_dir(os.path.dirname(gpudoctor.__file__), quiet=1)  # as pip does on install
    script = os.path.join(os.path.dirname(sys.executable), "gpudoctor")
    commands = {BASELINE: [sys.executable, "-c", BASELINE]}
    commands |= {flags: [script, "matrix", *flags.split()] for flags in (*LOOKUPS, *JUDGED)}
    # In turns, so that a busy moment falls on all alike.
    rounds = [{name: seconds(command) for name, command in commands.items()} for _ in range(RUNS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in commands}
    for name, median in medians.items():
        print(f"{median * 1000:5.0f} ms  {median / medians[BASELINE]:.2f}x  {name or '(the grid)'}")
    return int(any(medians[each] > LIMIT * medians[BASELINE] for each in LOOKUPS))


if __name__ == "__main__":
    sys.exit(main())
