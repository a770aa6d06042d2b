"""What reading an environment costs: warm, cold, and among 3,000 more packages.

python -m tests.bench.environment PYTHON
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.environment.inspecting import inspect_environment

FILLERS, RUNS = 3000, 11
MOST = 2.0  # times the usual `check`, with the fillers


def read(python):
    return inspect_environment(python, time.monotonic() + 60)[0]


def medians_ms(*jobs):
    """In turns, so that a busy machine slows them alike."""
    times = [[] for _ in jobs]
    for _ in range(RUNS):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1000 for taken in times]


def bytes_read():
    return int(Path("/proc/self/io").read_text().split("read_bytes: ")[1].split()[0])


def cold_mb(python):
    """Drops the environment's files from the page cache first, which needs no root."""
    os.sync()
    for path in Path(read(python).prefix).rglob("*"):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before = bytes_read()
    read(python)
    return (bytes_read() - before) / 1e6


def fill(folder):
    for number in range(FILLERS):
        info = Path(folder, f"filler_{number}-1.0.dist-info")
        info.mkdir()
        (info / "METADATA").write_text(f"Name: filler-{number}\nVersion: 1.0\n")
        Path(folder, f"filler_{number}").mkdir()


def check(python, **variables):
    command = [sys.executable, "-m", "gpudoctor", "check", "--json", "--fail-on", "never", "--python", python]
    subprocess.run(command, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)


def main(python):
    print(", ".join(build.label for build in read(python).builds))
    print(f"cold: {cold_mb(python):.1f} MB read")
    print(f"warm: {medians_ms(lambda: read(python))[0]:.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        fill(folder)
        usual, crowded = medians_ms(lambda: check(python), lambda: check(python, PYTHONPATH=folder))
    print(f"check: {usual:.0f} ms, and {crowded:.0f} ms with {FILLERS} more: {crowded / usual:.2f} times")
    return crowded / usual > MOST


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
