"""`nvidia-smi --query-gpu=... --format=csv`, with its header.

name, driver_version, memory.total [MiB]
NVIDIA L4, 550.54.14, 23034 MiB
"""

import re
from collections.abc import Iterator

from gpudoctor.readers.paste.smi_fields import gpu_from, host_from, snapshot_from
from gpudoctor.readers.paste.values import Lines, dotted, sections
from gpudoctor.snapshot import Snapshot

MARKS = ("driver_version", "compute_cap", "memory.total")

_COLUMN = re.compile(r"([a-z_]+(?:\.[a-z_]+)*)(?: \[[^\]]+\])?")
_TELLING = {"driver_version", "compute_cap", "memory.total", "pci.bus_id", "pcie.link.gen.current"}


def read(lines: Lines) -> Iterator[Snapshot]:
    for header, *rest in sections(lines, _columns):
        columns = _columns(header)
        rows = []
        for cells in map(_cells, rest):
            if len(cells) != len(columns):
                break
            rows.append(dict(zip(columns, cells, strict=True)))
        gpus = (gpu_from({"index": str(index)} | row) for index, row in enumerate(rows))
        if rows and ("driver_version" not in columns or dotted(rows[0]["driver_version"])):
            yield snapshot_from(gpus, rows[0].get("driver_version"), host=host_from(rows[0]))


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split(",")]


def _columns(line: str) -> list[str]:
    """The fields that a header names; none for any other line."""
    matches = [_COLUMN.fullmatch(cell) for cell in _cells(line)] if "," in line else []
    names = [match[1].replace("_throttle_", "_event_") for match in matches if match]
    return names if len(names) == len(matches) and _TELLING.intersection(names) else []
