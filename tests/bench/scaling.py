"""How the time of `check --json` grows on simulated machines. Run it with `make bench-scaling`."""

import json
import statistics
import sys

from tests.e2e import machines
from tests.rig import launch

ROUNDS = 9
LIMIT = 2.0
TIMEOUT_S = 3
ONE_A100 = {"name": "NVIDIA A100-SXM4-80GB", "pci": "10de:20b2", "arch": "sm_80", "nvlinks": 12}
# What grows: its case, and the changes that shrink it to the usual.
COMPARISONS = {
    "16 GPUs against 1": ("ok-sixteen-gpus", {"gpu": [ONE_A100], "env": None}),
    "3,000 more packages": ("ok-3000-packages", {"filler_packages": None}),
}


def seconds(name: str, status: str, *options: object, changes: dict | None = None) -> float:
    run = machines.run(name, machines.gpudoctor(), "check", "--json", *options, changes=changes)
    if (found := json.loads(run.stdout)["status"]) != status:
        sys.exit(f"{name}: status {found}, so its time would mean nothing")
    return run.seconds


def main() -> int:
    if launch.obstacle():
        sys.exit(launch.obstacle())
    passed = True
    for label, (name, shrink) in COMPARISONS.items():
        pairs = [(seconds(name, "ok"), seconds(name, "ok", changes=shrink)) for _ in range(ROUNDS)]
        large, usual = (statistics.median(times) for times in zip(*pairs, strict=True))
        print(f"{label}: {large * 1000:.0f} ms / {usual * 1000:.0f} ms = {large / usual:.2f} (limit {LIMIT})")
        passed &= large / usual <= LIMIT
    hanging = {"misbehave": dict.fromkeys(("nvml", "libcuda", "nvcc"), "hang")}
    taken = seconds("nvcc-crashes", "error", "--timeout", TIMEOUT_S, changes=hanging)
    print(
        f"Hanging vendor code: {taken:.2f} s / {TIMEOUT_S} s of --timeout = {taken / TIMEOUT_S:.2f} (limit 1)"
    )
    return int(not passed or taken > TIMEOUT_S)


if __name__ == "__main__":
    sys.exit(main())
