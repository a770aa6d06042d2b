"""`nvidia-smi -L`, which collect_env also holds, without the UUIDs.

GPU 0: NVIDIA A30 (UUID: GPU-...)
  MIG 2g.12gb     Device  0: (UUID: MIG-...)
"""

import re
from collections.abc import Iterator

from gpudoctor.readers.paste.smi_fields import gpu_from, snapshot_from
from gpudoctor.readers.paste.values import Lines
from gpudoctor.snapshot import Gpu, Snapshot

MARKS = ("(UUID: GPU-",)

_GPU = re.compile(r"GPU (\d{1,3}): (.{1,120}?)( \(UUID: .*)?$")
_INSTANCE = re.compile(r"MIG \S+ Device \d+:")


def read(lines: Lines) -> Iterator[Snapshot]:
    for start, line in enumerate(lines):
        if line.startswith("GPU 0: ") and "(UUID: " in line:
            yield snapshot_from(listed_gpus(lines, start))


def listed_gpus(lines: Lines, start: int = 0) -> tuple[Gpu, ...]:
    """The GPUs of the list that begins at this line."""
    rows: list[dict[str, str]] = []
    for number in range(start, len(lines)):
        if (gpu := _GPU.match(lines[number])) and int(gpu[1]) == len(rows):
            rows.append({"index": gpu[1], "name": gpu[2]})
        elif rows and _INSTANCE.match(lines[number]):
            count = int(rows[-1].get("mig.instances", 0)) + 1
            rows[-1] |= {"mig.mode.current": "Enabled", "mig.instances": str(count)}
        else:
            break
    return tuple(map(gpu_from, rows))
