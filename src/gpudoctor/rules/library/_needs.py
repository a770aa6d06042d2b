"""What the library rules share: which needs count, what is wrong with a copy, and how much that matters."""

import posixpath
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from gpudoctor.findings import WEIGHT, Severity
from gpudoctor.matrix import Matrix
from gpudoctor.rules.registry import Fault
from gpudoctor.rules.remedies import AddLibraryDir, ChangeBuild, DropLibraryDir, InstallLibrary, Remedy
from gpudoctor.rules.usage import build_severity
from gpudoctor.snapshot import Build, LibraryFile, LibraryNeed, Snapshot
from gpudoctor.versions import major, numbers

CAUSES = ("build.duplicate", "build.companion-mismatch")

_SEVERITIES: dict[str, Severity] = {
    "import": "error", "gpu": "error", "convolutions": "warning", "feature": "warning", "request": "note",
}  # fmt: skip
_SPELLINGS = {
    name.lower(): name
    for name in (
        "cuBLAS", "cuDNN", "cuFFT", "cuRAND", "cuSOLVER", "cuSPARSE", "cuSPARSELt", "cuFile", "CUPTI", "NCCL",
        "NVRTC", "nvJitLink", "NVSHMEM", "rocBLAS", "hipBLAS", "hipFFT", "MIOpen", "RCCL",
    )
} | {"cudart": "CUDA runtime", "nvinfer": "TensorRT", "amdhip64": "HIP runtime"}  # fmt: skip
_ROUTES = {
    "LD_PRELOAD": "LD_PRELOAD",
    "preload": "the package's own search",
    "rpath": "RPATH",
    "LD_LIBRARY_PATH": "LD_LIBRARY_PATH",
    "runpath": "RUNPATH",
    "cache": "the loader's cache",
    "default": "a default folder",
    None: "no search path",
}


class Flaw(NamedTuple):
    # foreign: built for another CUDA major. untested: older than the build's pin, but not known to fail.
    kind: Literal["damaged", "link", "symbols", "old", "foreign", "untested"]
    text: str  # completes "the copy ..."


def spelled(need: LibraryNeed) -> str:
    return _SPELLINGS.get(need.name, need.soname)


def named(need: LibraryNeed, copy: LibraryFile) -> str:
    """Such as "cuDNN 9.1.0"."""
    return f"{spelled(need)} {copy.version}" if copy.version else need.soname


def located(copy: LibraryFile) -> str:
    return f"{copy.path} (through {_ROUTES[copy.via]})"


def subject(build: Build, need: LibraryNeed) -> str:
    return f"{build.name}/{need.name}"


def host_of(snapshot: Snapshot, build: Build) -> Build | None:
    return snapshot.environment.build(build.host) if snapshot.environment and build.host else None


def relevant(snapshot: Snapshot, build: Build) -> list[LibraryNeed]:
    """With no GPU, only the import can fail. With the other vendor's, the build itself is the fault."""
    host = host_of(snapshot, build)
    if host and (host.backend != build.backend or major(build.runtime) not in (0, major(host.runtime))):
        return []  # a mismatch, which no library cures
    hosts = {need.soname for need in host.libraries} if host else set()
    needs = [need for need in build.libraries if need.soname not in hosts]
    if snapshot.gpus is None or build.vendor is None or snapshot.gpus_of(build.vendor):
        return needs
    return [] if snapshot.gpus else [need for need in needs if need.needed_for == "import"]


def flaw(build: Build, need: LibraryNeed, copy: LibraryFile) -> Flaw | None:
    if copy.damaged:
        return Flaw("damaged", "is cut short, or is not a library")
    if copy.soname:
        return Flaw("link", f"is really {copy.soname}, another major version")
    if copy.lacks:
        asker = posixpath.basename(need.needed_by or build.name)
        return Flaw("symbols", f"lacks {copy.lacks[0]}, which {asker} imports")
    if older(copy.version, need.minimum):
        return Flaw("old", f"is older than the {need.minimum} that {build.label} needs")
    own = major(build.runtime) if build.backend == "cuda" else 0
    if need.name in ("cudnn", "nccl") and own and copy.cuda and major(copy.cuda) != own:
        return Flaw("foreign", f"was built for CUDA {copy.cuda}, and {build.label} for CUDA {own}")
    if need.name in ("cublas", "nccl") and older(copy.version, need.pinned):
        return Flaw("untested", f"is older than the {need.pinned} that {build.label} asks for")
    return None


def flawed(snapshot: Snapshot, build: Build) -> Iterator[tuple[LibraryNeed, Flaw, LibraryFile | None]]:
    """Each need whose first copy is bad, with the first good copy behind it."""
    for need in relevant(snapshot, build):
        if need.copies and (found := flaw(build, need, need.copies[0])):
            # The one behind must be better, and not merely unread.
            behind = good_copies(build, need, need.copies[1:])
            known = [copy for copy in behind if copy.version or found.kind in ("damaged", "link", "symbols")]
            yield need, found, known[0] if known else None


def good_copies(build: Build, need: LibraryNeed, copies: Iterable[LibraryFile]) -> list[LibraryFile]:
    return [copy for copy in copies if flaw(build, need, copy) is None]


def purpose(need: LibraryNeed, found: Flaw | None = None) -> str:
    """What fails. A cuDNN or NCCL that loads gets the import through, whatever its version."""
    if found is None or found.kind in ("damaged", "link", "symbols"):
        return need.needed_for
    if need.name == "cudnn" and need.needed_for == "import":
        return "convolutions"
    if found.kind == "untested" or (found.kind == "foreign" and need.name == "nccl"):
        return "feature"
    return need.needed_for


def severity(snapshot: Snapshot, matrix: Matrix, build: Build, fails: str) -> Severity:
    """A companion counts as much as the framework that it extends."""
    level = _SEVERITIES[fails]
    if build.role == "other" and level == "error":
        return "warning"
    return build_severity(snapshot, matrix, host_of(snapshot, build) or build, level)


def impact(build: Build, need: LibraryNeed, found: Flaw | None = None) -> str:
    if found and found.kind == "untested":
        return f"Calls that need the newer {spelled(need)} fail."
    return {
        "import": f"Importing {build.name} fails.",
        "gpu": f"{build.name} cannot use the GPU: it fails, or falls back to the CPU.",
        "convolutions": "Convolutions and other cuDNN calls fail; other GPU work runs.",
        "feature": f"The parts of {build.name} that use {spelled(need)} fail.",
        "request": f"Only work that asks for {spelled(need)} fails.",
    }[purpose(need, found)]


def replacements(build: Build, need: LibraryNeed) -> tuple[Remedy, ...]:
    """Ways to a better copy. The fixes keep those that work."""
    first = need.copies[0] if need.copies else None
    removable = first and first.via in ("LD_PRELOAD", "LD_LIBRARY_PATH", "cache") and need.copies[1:]
    drop = [DropLibraryDir(first.path, first.via or "")] if first and removable else []
    spare = [AddLibraryDir(copy.path) for copy in good_copies(build, need, need.elsewhere)[:2]]
    return (*drop, *spare, InstallLibrary(build.name, need.soname), ChangeBuild(build.name))


def worst_of_each(faults: Iterable[Fault]) -> list[Fault]:
    """cuDNN and cuBLAS are several files each, and one bad install is one fault."""
    worst: dict[str, Fault] = {}
    for fault in faults:
        if fault.subject not in worst or WEIGHT[fault.severity] > WEIGHT[worst[fault.subject].severity]:
            worst[fault.subject] = fault
    return list(worst.values())


def older(version: str | None, floor: str | None) -> bool:
    """Patch releases are interchangeable, and a bare major says nothing of its minor."""
    return bool(version and floor and "." in version and numbers(version, 2) < numbers(floor, 2))
