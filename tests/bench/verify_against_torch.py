"""On a machine with an NVIDIA GPU: the bandwidths of `gpudoctor verify` beside PyTorch's, and its time.

Usage: verify_against_torch.py PYTHON, where PYTHON has a CUDA build of PyTorch.
"""

import json
import statistics
import subprocess
import sys
import time

from gpudoctor.verify.worker.copies import LINK_BYTES, MEMORY_BYTES

RUNS = 5
# Timed by CUDA events and as a median, so by other means than ours.
WITH_TORCH = f"""
import json, statistics, torch

def rate(target, source, count, passes=1):
    rates = []
    for _ in range(11):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(count):
            target.copy_(source, non_blocking=True)
        end.record()
        end.synchronize()
        rates.append(passes * count * source.numel() / start.elapsed_time(end) / 1e6)
    return statistics.median(rates)

def noise(size):
    return torch.randint(256, (size,), dtype=torch.uint8, device="cuda")

host, gpu = noise({LINK_BYTES}).cpu().pin_memory(), noise({LINK_BYTES})
print(json.dumps({{
    "host-to-device": rate(gpu, host, 10),
    "device-to-host": rate(host, gpu, 10),
    "memory": rate(noise({MEMORY_BYTES}), noise({MEMORY_BYTES}), 100, passes=2),
}}))
"""


def ours():
    command = [sys.executable, "-m", "gpudoctor", "verify", "--only", "driver", "--device", "0", "--json"]
    began = time.perf_counter()
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    seconds = time.perf_counter() - began
    rates = {
        trial["name"]: trial["bandwidth"]["gb_per_s"] for trial in report["trials"] if "bandwidth" in trial
    }
    return seconds, rates


def main(python):
    runs = [ours() for _ in range(RUNS)]
    print("gpudoctor verify --only driver:", ", ".join(f"{seconds:.2f} s" for seconds, _ in runs))
    for name, theirs in json.loads(subprocess.check_output([python, "-c", WITH_TORCH])).items():
        found = sorted(rates[name] for _, rates in runs)
        middle = statistics.median(found)
        print(
            f"{name}: {middle:.1f} GB/s ({found[0]:.1f} to {found[-1]:.1f}), "
            f"PyTorch {theirs:.1f}, ratio {middle / theirs:.3f}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
