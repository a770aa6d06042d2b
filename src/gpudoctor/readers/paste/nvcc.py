"""`nvcc --version`.

Cuda compilation tools, release 12.4, V12.4.131
"""

import re
from collections.abc import Iterator

from gpudoctor.readers.paste.values import Lines
from gpudoctor.snapshot import Snapshot, Toolkit
from gpudoctor.versions import minor_release

MARKS = ("Cuda compilation tools",)

_RELEASE = re.compile(r"Cuda compilation tools, release (\d{1,2}\.\d{1,2})\b(?:, V(\1\.\d{1,4}))?")
# The one release whose update decides a finding: FP8 on Ada came with 12.1 Update 1.
_UPDATES = {"12.1.66": "12.1.0", "12.1.105": "12.1.1"}


def read(lines: Lines) -> Iterator[Snapshot]:
    for line in lines:
        if match := _RELEASE.search(line):
            yield Snapshot(source="paste", toolkits=(toolkit_of(match[2] or match[1]),))


def toolkit_of(nvcc_version: str) -> Toolkit:
    """The last number of "12.4.131" is nvcc's build, not the toolkit's update."""
    return Toolkit("cuda", _UPDATES.get(nvcc_version) or minor_release(nvcc_version), chosen_by=("PATH",))
