"""Which GPUs a file has code for."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from gpudoctor.binaries import bundle, elf, fatbin
from gpudoctor.binaries.container import Container
from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import File, Part, Source

FEW = 0.25  # of the containers that the commonest target is in


class GpuCode(NamedTuple):
    targets: tuple[str, ...]  # the main ones: "sm_86", "sm_90a", "compute_90", "gfx1100"
    partial: tuple[str, ...]  # those that only a few kernels were compiled for
    counts: dict[str, int]  # how many containers hold each target, main or partial
    ptx_isa: str | None  # the newest PTX version in it: "8.4"


def read_gpu_code(path: str | os.PathLike[str], sample: int | None = None) -> GpuCode:
    """Reads the first `sample` containers, or all. A file with no GPU code has no targets."""
    with File(path) as file:
        return summarise(islice(read_containers(file), sample))


def read_containers(source: Source) -> Iterator[Container]:
    head = source.peek(0, 32)
    if head.startswith(elf.MAGIC):
        return _elf_containers(elf.Elf(source))
    if head.startswith(fatbin.MAGIC):
        return fatbin.read_fatbins(source)
    if bundle.START.match(head):
        return bundle.read_bundles(source)
    raise BinaryError("it is not a library, a program or GPU code")


def _elf_containers(file: elf.Elf) -> Iterator[Container]:
    # Relocatable device code runs only once it is linked, and linking leaves both sections.
    if place := file.section(".nv_fatbin") or file.section("__nv_relfatbin"):
        yield from fatbin.read_fatbins(Part(file.source, *place))
    if place := file.section(".hip_fatbin"):
        yield from bundle.read_bundles(Part(file.source, *place))


def summarise(containers: Iterable[Container]) -> GpuCode:
    counts: Counter[str] = Counter()
    portable: Counter[str] = Counter()  # in containers that were compiled for several GPUs
    isa = None
    for container in containers:
        counts.update(container.targets)
        if len({target.partition("_")[2].rstrip("af") or target for target in container.targets}) > 1:
            portable.update(container.targets)
        if container.ptx_isa:
            isa = max(isa or (0, 0), container.ptx_isa)
    # Libraries such as cuBLAS add thousands of kernels that are tuned for one GPU each. Those say
    # nothing against a target that all the portable code has.
    main = _common(counts) | _common(portable) if portable else set(counts)
    ordered = sorted(counts, key=target_order)
    return GpuCode(
        targets=tuple(target for target in ordered if target in main),
        partial=tuple(target for target in ordered if target not in main),
        counts={target: counts[target] for target in ordered},
        ptx_isa=f"{isa[0]}.{isa[1]}" if isa else None,
    )


def _common(counts: Counter[str]) -> set[str]:
    most = max(counts.values())
    return {target for target, count in counts.items() if count >= FEW * most}


def target_order(target: str) -> tuple[bool, bool, int, str]:
    """Machine code before PTX, NVIDIA before AMD, each from the oldest."""
    number = re.search(r"(?<=_)\d+|(?<=gfx)\d+(?=[0-9a-f]{2}$|-)", target)
    return "_" not in target, target.startswith("compute"), int(number[0]) if number else 0, target
