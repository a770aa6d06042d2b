"""Runs a command inside a machine. Prints its output, and the processes and files that it left, as JSON."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

WRITABLE = ("/tmp", "/var/tmp", "/dev/shm", "/srv/env", os.environ["HOME"])


def files():
    return {
        os.path.join(folder, name) for top in WRITABLE for folder, _, names in os.walk(top) for name in names
    }


def processes():
    found = []
    for pid in {*filter(str.isdigit, os.listdir("/proc"))} - {"1", str(os.getpid())}:
        with contextlib.suppress(OSError):
            found.append(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip())
    return sorted(filter(None, found))  # a zombie has no command line


def main():
    before = files()
    run = subprocess.run(sys.argv[1:], capture_output=True, text=True, errors="replace")
    patience = time.monotonic() + 2  # a killed process takes a moment to go
    while processes() and time.monotonic() < patience:
        time.sleep(0.02)
    left = {"processes": processes(), "files": sorted(files() - before)}
    print(json.dumps({"stdout": run.stdout, "stderr": run.stderr} | left))


if __name__ == "__main__":
    main()
