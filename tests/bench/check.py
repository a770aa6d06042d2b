"""Times `gpudoctor check` beside what it is compared with, in turns, and prints the ratios."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

GPUDOCTOR = str(Path(sys.executable).with_name("gpudoctor"))
CUINIT = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
PEERS = {"env-doctor": ["check", "--json"], "cuda-doctor": ["diagnose"]}
# Runs a check, then tells the peak of this process alone, and what it read from disk.
METERED = """
import sys
from gpudoctor.cli.app import run
run(sys.argv[1:])
sys.stderr.write(open('/proc/self/status').read() + open('/proc/self/io').read())
"""
SLOW_S = 1.0


def seconds(command):
    """With no timeout: `subprocess` would then poll, and round every time up to a step of 50 ms."""
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    return time.perf_counter() - start


def succeeds(command):
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def rivals(python):
    found = {}
    if succeeds([python, "-c", CUINIT]):
        found["cuInit alone"] = [python, "-c", CUINIT]
    if succeeds([python, "-c", "import torch"]):
        found["import torch"] = [python, "-c", "import torch"]
    # Some peers fetch data by default, so they run only where they can be kept off the network.
    offline = ["unshare", "-n"] if shutil.which("unshare") and succeeds(["unshare", "-n", "true"]) else None
    for name, arguments in PEERS.items():
        if offline and shutil.which(name):
            found[name] = [*offline, name, *arguments]
        else:
            print(f"{name}: left out, as it is not on PATH or `unshare -n` is not permitted")
    return found


def medians(commands, rounds):
    slow = {name for name, command in commands.items() if seconds(command) > SLOW_S}  # and warms the cache
    times = {name: [] for name in commands}
    for number in range(rounds):
        for name, command in commands.items():
            if name not in slow or number % 3 == 0:
                times[name].append(seconds(command))
    return {name: statistics.median(values) for name, values in times.items()}


def meter(arguments, field):
    done = subprocess.run(
        [sys.executable, "-c", METERED, *arguments], capture_output=True, text=True, check=True
    )
    return next(int(line.split()[1]) for line in done.stderr.splitlines() if line.startswith(field))


def evict_torch(python):
    """Drops PyTorch and its libraries from the page cache, which needs no privilege."""
    site = subprocess.check_output([python, "-c", "import site; print(site.getsitepackages()[0])"], text=True)
    for pattern in ("torch*/**/*", "nvidia*/**/*"):
        for path in filter(Path.is_file, Path(site.strip()).glob(pattern)):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=shutil.which("python3"), help="an interpreter that has PyTorch")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    check = ["check", "--json", "--python", options.python]
    in_text = [GPUDOCTOR, "check", "--python", options.python]
    commands = {"json": [GPUDOCTOR, *check], "text": in_text, **rivals(options.python)}
    times = medians(commands, options.rounds)
    ours, text = times.pop("json"), times.pop("text")
    print(f"{'gpudoctor check --json':24}{ours * 1000:7.0f} ms")
    print(f"{'gpudoctor check':24}{text * 1000:7.0f} ms")
    for name, theirs in times.items():
        ratio = (
            f"takes {ours / theirs:.2f} times as long ({text / theirs:.2f} in text)"
            if "cuInit" in name
            else f"is {theirs / ours:.1f} times faster ({theirs / text:.1f} in text)"
        )
        print(f"{name:24}{theirs * 1000:7.0f} ms   gpudoctor {ratio}")
    print(f"peak memory of our own process: {meter(check, 'VmHWM') / 1024:.0f} MB")
    if "import torch" in times:
        evict_torch(options.python)
        print(
            f"read from disk with PyTorch evicted from the cache: {meter(check, 'read_bytes') / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
