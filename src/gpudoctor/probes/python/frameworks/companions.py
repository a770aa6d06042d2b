"""Packages that are compiled against PyTorch. Each is a row."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gpudoctor.probes.linking import Purpose
from gpudoctor.probes.python import files
from gpudoctor.probes.python.context import Context, stated_version
from gpudoctor.probes.python.extensions import with_extension
from gpudoctor.snapshot import Build
from gpudoctor.versions import numbers


class Companion(NamedTuple):
    name: str
    extensions: tuple[tuple[str, str], ...] = ()  # a folder relative to its own, and a pattern of file names
    same_minor_before: tuple[int, ...] = ()  # older releases refuse a torch of another CUDA minor
    compiles_on_use: bool = False
    needed_for: Purpose = "import"  # what fails if its extension does not load


COMPANIONS = (
    Companion("torchvision", (("", r"_C(_stable)?\..*so"),), same_minor_before=(0, 15)),
    Companion("torchaudio", (("/lib", r"libtorchaudio\..*so"),), same_minor_before=(2, 11, 1)),
    Companion("xformers", (("", r"_C\..*so"),), needed_for="feature"),
    Companion("flash-attn", (("/..", r"flash_attn(_2)?_cuda\..*so"),)),
    Companion("vllm", (("", r"_C(_stable\w*)?\..*so"),)),
    Companion("triton"),
    Companion("deepspeed", compiles_on_use=True),
)


def read(context: Context) -> Iterator[Build]:
    for row in COMPANIONS:
        if build := context.installed(row.name, row.name.replace("-", "_")):
            yield _companion(build, row, context)


def _companion(build: Build, row: Companion, context: Context) -> Build:
    folder = build.location or ""
    stated = stated_version(folder) or ""
    build = replace(
        build,
        version=stated if "+" in stated and stated.startswith(build.version) else build.version,
        role="companion",
        host="torch",
        same_minor=numbers(build.version) < row.same_minor_before,
        compiles_on_use=row.compiles_on_use,
    )
    if not row.extensions:
        return replace(build, backend="any", compiles_kernels=True)
    paths = [path for below, pattern in row.extensions for path in files.matching(folder + below, pattern)]
    build = _with_notes(
        _with_local_version(build), files.json_object(f"{folder}/cpp_lib.json").get("version")
    )
    return with_extension(build, paths[0], row.needed_for, context) if paths else build


def _with_local_version(build: Build) -> Build:
    """Such as +cu124, +rocm6.2, +cpu, or flash-attn's +cu12torch2.5cxx11abiFALSE."""
    local = build.version.partition("+")[2]
    if torch := re.search(r"torch(\d+\.\d+)", local):
        build = replace(build, built_for=torch[1])
    if cuda := re.search(r"(?:^|\.)cu(\d\d)(\d?)", local):
        return replace(build, backend="cuda", runtime=f"{cuda[1]}.{cuda[2]}".rstrip("."))
    if rocm := re.match(r"rocm(\d+(?:\.\d+)+)", local):
        return replace(build, backend="rocm", runtime=rocm[1])
    return replace(build, backend="cpu") if local.startswith("cpu") else build


def _with_notes(build: Build, notes: object) -> Build:
    """xformers' record of its build. Its CUDA 1208 is 12.8."""
    if not isinstance(notes, dict):
        return build
    cuda, torch = notes.get("cuda"), notes.get("torch")
    if isinstance(cuda, int) and cuda > 0:
        build = replace(build, backend="cuda", runtime=f"{cuda // 100}.{cuda % 100}")
    return replace(build, built_for=torch) if isinstance(torch, str) else build
