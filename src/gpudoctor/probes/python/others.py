"""Installed packages with GPU code that compat/ does not know.

A plain check takes a quick look at the binary wheels, less those that known GPU software chose for itself.
`--deep` opens every file of every package, and follows what each one loads.
"""

import os
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpudoctor.binaries.elf import Elf
from gpudoctor.probes import disk
from gpudoctor.probes.damage import damage_of
from gpudoctor.probes.libraries import NO_BINARY
from gpudoctor.probes.python.context import Context
from gpudoctor.probes.python.distributions import DistInfo, conda_records
from gpudoctor.probes.python.records import Binary, conda_binaries, wheel_binaries
from gpudoctor.probes.tasks import Progress
from gpudoctor.snapshot import Build

_GPU_WORDS = ("gpu", "cuda", "rocm", "cu11", "cu12", "cu13")
_GPU_IN_NAME = re.compile(f"-(?:{'|'.join(_GPU_WORDS)})")
_QUICK_LOOK = 3  # files of a package, the largest first
_QUICK_LOOK_FROM = 1 << 20  # beside a file of this size, smaller ones are passed over


def read_others(context: Context, deep: bool, progress: Progress | None) -> Iterator[Build | None]:
    """Yields a build or None for each package, so that the caller can stop between any two."""
    chosen = set() if deep else _chosen_by_known_software(context)
    identify = context.catalog.software.identify
    others = [
        each for each in context.inventory.everything if not (each.name in chosen or identify(each.name))
    ]
    for done, package in enumerate(others):
        if progress and deep:
            progress(done, len(others), package.name)
        # A plain check has no quarrel with a package that it cannot read, and that may have no GPU code.
        with disk.gap_if_unreadable(package.name, context.gaps if deep or _says_gpu(package.name) else []):
            yield _of_wheel(package, others, deep, context)
    with disk.gap_if_unreadable("conda's packages", context.gaps):
        yield from _of_conda(deep, context)
    if progress and deep:
        progress(len(others), len(others), "")


def _chosen_by_known_software(context: Context) -> set[str]:
    required: set[str] = set()
    for build in context.builds.values():
        with disk.gap_if_unreadable(build.name, []):  # its own reader has said so
            if owner := context.owner(build):
                required.update(owner.always_requires)
    return required


def _says_gpu(name: str) -> bool:
    return bool(_GPU_IN_NAME.search(name))


def _of_wheel(package: DistInfo, others: Sequence[DistInfo], deep: bool, context: Context) -> Build | None:
    named = _says_gpu(package.name)
    thorough = deep or named
    if not thorough and b"-none-any" in (disk.read_bytes(f"{package.info}/WHEEL", 1024) or b"-none-any"):
        return None
    binaries = list(wheel_binaries(package))
    if not thorough and not any(_has_gpu_code(binary.path) for binary in _largest(binaries, context)):
        return None
    from gpudoctor.probes.python.other_build import as_brought_along, with_code  # most checks find none

    bare = Build(package.name, package.version, role="framework" if named else "other", location=package.site)
    build = with_code(bare, _with_gpu_code(binaries), thorough, context)
    if build is None and named and any(damage_of(*binary) for binary in binaries):
        build = replace(bare, role="other")  # its GPU code may lie in what is lost
    if build:
        context.others[package.name] = package
    return build and as_brought_along(build, others)


def _of_conda(deep: bool, context: Context) -> Iterator[Build | None]:
    """conda keeps a package's libraries in the prefix, and names CUDA or ROCm in its build string."""
    known, prefix = context.catalog.software, context.inventory.prefix
    taken = tuple(start + name for name in context.builds for start in ("", "lib"))
    for record in conda_records(
        prefix, lambda name: not (known.identify_conda(name) or name.startswith(taken))
    ):
        if any(word in record.build for word in _GPU_WORDS):
            from gpudoctor.probes.python.other_build import with_code

            build = Build(record.name, record.version, role="other", location=prefix)
            yield with_code(build, _with_gpu_code(conda_binaries(prefix, record)), deep, context)


def _largest(binaries: list[Binary], context: Context) -> list[Binary]:
    vendors = tuple(f"lib{library.stem}" for library in context.catalog.libraries.all())
    own = (binary for binary in binaries if not os.path.basename(binary.path).startswith(vendors))
    largest = sorted(own, key=lambda binary: binary.size or 0, reverse=True)[:_QUICK_LOOK]
    return [binary for binary in largest if (binary.size or 0) >= _QUICK_LOOK_FROM] or largest[:1]


def _with_gpu_code(binaries: list[Binary]) -> list[str]:
    return [binary.path for binary in binaries if _has_gpu_code(binary.path)]


def _has_gpu_code(path: str) -> bool:
    try:
        with Elf(path) as elf:
            return bool(elf.section(".nv_fatbin") or elf.section(".hip_fatbin"))
    except NO_BINARY:
        return False
