"""Architectures against toolkit releases. These fields are public JSON."""

from typing import Literal

import msgspec

from gpudoctor.matrix.store import Matrix
from gpudoctor.snapshot import Gpu, Stack

# CUDA: "limited" lacks features of the GPU. ROCm: it has code for a GPU that AMD does not support.
Support = Literal["full", "limited", "none"]


class GridRow(msgspec.Struct, frozen=True):
    arch: str
    generation: str
    support: tuple[Support, ...]  # one for each of the grid's releases


class Grid(msgspec.Struct, frozen=True):
    stack: Stack
    releases: tuple[str, ...]
    rows: tuple[GridRow, ...]


def grids(matrix: Matrix) -> tuple[Grid, Grid]:
    rows: dict[str, list[GridRow]] = {"nvidia": [], "amd": []}
    for each in matrix.architectures:
        support = (_cuda if each.vendor == "nvidia" else _rocm)(matrix, each.arch)
        if set(support) != {"none"}:
            rows[each.vendor].append(GridRow(each.arch, each.generation, support))
    return (
        Grid("cuda", tuple(each.version for each in matrix.cuda_releases), tuple(rows["nvidia"])),
        Grid("rocm", tuple(each.version for each in matrix.rocm_releases), tuple(rows["amd"])),
    )


def _cuda(matrix: Matrix, arch: str) -> tuple[Support, ...]:
    gpu = Gpu("nvidia", arch=arch)
    return tuple(
        "none"
        if arch not in each.targets
        else "limited"
        if matrix.missing_features(gpu, each.version)
        else "full"
        for each in matrix.cuda_releases
    )


def _rocm(matrix: Matrix, arch: str) -> tuple[Support, ...]:
    return tuple(
        "full" if arch in each.supported else "limited" if arch in each.built else "none"
        for each in matrix.rocm_releases
    )
