"""The summary tables of `amd-smi` and `rocm-smi`, for the GPUs that they name.

| 0000:05:00.0 AMD Instinct MI300X | 0 %   39 C   0   142/750 W |
0  1  0x744c,  3799  38.0C  ...
"""

import re
from collections.abc import Iterator

from gpudoctor.readers.paste.values import ADDRESS, Lines, dotted, pci_address, sections
from gpudoctor.snapshot import AmdDriver, Gpu, Snapshot, Toolkit

MARKS = ("AMD-SMI ", "ROCm System Management Interface")

_HEADER = re.compile(r"AMD-SMI \S+ amdgpu version: (\S+) ROCm version: (\S+)")
_NAMED = re.compile(rf"\| ({ADDRESS}) ([^|]{{1,60}}?) \|")
_BY_ID = re.compile(rf"\d{{1,3}} \d{{1,3}} 0x([0-9a-f]{{4}}),? \d+ (?:.{{0,120}}? ({ADDRESS}))?")
_PARTITION = re.compile(r"PX, [1-9]")


def read(lines: Lines) -> Iterator[Snapshot]:
    for table in sections(lines, _HEADER.search):
        header = _HEADER.search(table[0])
        assert header
        driver, release = map(dotted, header.groups())
        rows = filter(None, map(_NAMED.match, table))
        cards = {pci_address(row[1]): row[2] for row in rows if row[1].endswith(".0")}
        gpus = (Gpu("amd", name, address=address, origins=("amd-smi",)) for address, name in cards.items())
        yield Snapshot(
            source="paste",
            gpus=tuple(gpus) or None,
            amd=AmdDriver(version=driver),
            toolkits=(Toolkit("rocm", release, chosen_by=("PATH",)),) if release else None,
        )
    for table in sections(lines, lambda line: MARKS[1] in line):
        # Its gfx column is not read: it prints gfx1102 as gfx11002.
        rows = filter(None, (_BY_ID.match(line) for line in table if not _PARTITION.search(line)))
        gpus = (
            Gpu("amd", address=pci_address(row[2]), pci_id=f"1002:{row[1]}", origins=("rocm-smi",))
            for row in rows
        )
        if listed := tuple(gpus):
            yield Snapshot(source="paste", gpus=listed)
