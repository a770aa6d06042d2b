"""Where a CUDA toolkit keeps its parts, and whether nvcc has all that it needs of them."""

import contextlib
import os
import re
from os.path import dirname, realpath

from msgspec.structs import replace

from gpudoctor.binaries.elf import Elf
from gpudoctor.binaries.errors import BinaryError
from gpudoctor.probes.disk import is_file, is_gone, read
from gpudoctor.probes.loader import default_folders
from gpudoctor.probes.platforms import this_system
from gpudoctor.probes.programs import find_program
from gpudoctor.probes.selection import toolkit_kind
from gpudoctor.probes.variables import added_nvcc_flags
from gpudoctor.snapshot import Environment, Toolkit
from gpudoctor.versions import numbers

TARGETS = ("targets/x86_64-linux", "targets/sbsa-linux", "targets/aarch64-linux")
LIBRARY_FOLDERS = (
    "lib64",
    *(f"{target}/lib" for target in TARGETS),
    "lib/x86_64-linux-gnu",
    "lib/aarch64-linux-gnu",
    "lib",
)
_RUN_BY_NVCC = ("bin/cudafe++", "nvvm/bin/cicc", "bin/ptxas", "bin/fatbinary")
_INCLUDED_BY_NVCC = "cuda_runtime.h"  # in every source file
_LINKED_BY_NVCC = ("libcudart_static.a", "libcudadevrt.a")
_PTXAS_TOP = 1 << 16  # ptxas has its release in the first pages of its strings; cicc, megabytes in


def lacking_parts(root: str, includes: list[str]) -> tuple[str, ...]:
    if not _nvidias_profile(root):
        return ()
    ending = this_system().nvcc.removeprefix("nvcc")
    paths = [f"{root}/{program}{ending}" for program in _RUN_BY_NVCC]
    headers = [f"{folder}/{_INCLUDED_BY_NVCC}" for folder in includes]
    with contextlib.suppress(OSError):  # unreadable is not absent
        paths.append(next(filter(is_file, headers), headers[0]))
        return tuple(path for path in paths if not is_file(path))
    return ()


def with_flaws(kit: Toolkit, nvcc: str | None, environment: Environment | None) -> Toolkit:
    """Only one that could be chosen to compile is worth the time."""
    is_chosen = set(kit.chosen_by) - {"LD_LIBRARY_PATH", "cache"}
    if not (is_chosen and kit.compiler and kit.root and (profile := _nvidias_profile(kit.root))):
        return kit
    stray_link = nvcc if nvcc and _is_stray_link(nvcc, kit.root) else ""
    kit = replace(kit, lacks_to_link=_lacking_libraries(kit, profile), stray_link=stray_link)
    return _with_older_ptxas(kit, environment)


def _nvidias_profile(root: str) -> str:
    """Its nvcc.profile, if that shows NVIDIA's own layout: conda and the distributions move the parts."""
    profile = read(f"{root}/bin/nvcc.profile") or ""
    return profile if "$(TOP)/nvvm/bin" in profile and toolkit_kind(root) in ("installer", "wheel") else ""


def _is_stray_link(nvcc: str, root: str) -> bool:
    """nvcc reads its profile beside the name that it was run by. Without it, it has only the variables."""
    return (
        is_gone(f"{dirname(nvcc)}/nvcc.profile")
        and os.path.islink(nvcc)
        and realpath(nvcc) == realpath(f"{root}/bin/nvcc")
        and not (os.environ.get("CICC_PATH") or find_program("cicc"))
    )


def _lacking_libraries(kit: Toolkit, profile: str) -> tuple[str, ...]:
    """None unless the profile sends the linker into the toolkit, and no flag may choose otherwise."""
    if "-L$(TOP)" not in profile:
        return ()
    own = [f"{kit.root}/{folder}" for folder in LIBRARY_FOLDERS]
    if kit.library_dir not in own or re.search("cudart|cudadevrt|-L|library-path", added_nvcc_flags()):
        return ()
    named = filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
    folders = (kit.library_dir, *own, *named, *default_folders(), "/usr/local/lib")
    gone = (name for name in _LINKED_BY_NVCC if all(is_gone(f"{folder}/{name}") for folder in folders))
    return tuple(f"{kit.library_dir}/{name}" for name in gone)


def _with_older_ptxas(kit: Toolkit, environment: Environment | None) -> Toolkit:
    """cicc is searched only once the toolkit, or the wheel that brings cicc, claims a later release."""
    ptxas = _release_of(f"{kit.root}/bin/ptxas", _PTXAS_TOP)
    packages = environment.packages if environment and kit.kind == "wheel" else ()
    claimed = (kit.version, *(each.version for each in packages if each.name == "nvidia-nvvm"))
    if not ptxas or all(numbers(each, 2) <= numbers(ptxas) for each in claimed):
        return kit
    cicc = _release_of(f"{kit.root}/nvvm/bin/cicc")
    return replace(kit, ptxas=ptxas, cicc=cicc) if numbers(cicc) > numbers(ptxas) else kit


def _release_of(program: str, limit: int | None = None) -> str | None:
    """As its `--version` would print it."""
    with contextlib.suppress(OSError, BinaryError), Elf(program) as elf:
        if stated := elf.search(".rodata", re.compile(rb"tools, release (\d+\.\d+), V"), limit):
            return stated[1].decode()
    return None
