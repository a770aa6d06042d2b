"""`inspect` against `cuobjdump --list-elf` on a library. Fails unless it agrees, 5 times as fast."""

import json
import os
import statistics
import subprocess
import sys
import time

from tests.binaries.vendor_tools import as_cuobjdump_names, find, listed_by_cuobjdump

RUNS = 5
LIMIT = 5.0


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main(library):
    cuobjdump = find("cuobjdump") or sys.exit("cuobjdump is not on the PATH")
    script = os.path.join(os.path.dirname(sys.executable), "gpudoctor")
    ours = [script, "inspect", library, "--gpu", "h100", "--json", "--fail-on", "never"]
    targets = as_cuobjdump_names(json.loads(subprocess.check_output(ours))["targets"])
    if targets != (listed := listed_by_cuobjdump(cuobjdump, library)):
        sys.exit(f"they disagree on {sorted(targets ^ listed)}")
    rounds = [(seconds(ours), seconds([cuobjdump, "--list-elf", library])) for _ in range(RUNS)]
    own, theirs = (statistics.median(each) for each in zip(*rounds, strict=True))
    print(f"{len(targets)} targets agree; inspect {own:.2f} s, cuobjdump {theirs:.2f} s: {theirs / own:.1f}x")
    return int(theirs < LIMIT * own)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
