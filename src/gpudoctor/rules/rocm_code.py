"""Which gfx targets the ROCm software in use has code for."""

from gpudoctor.matrix import Matrix
from gpudoctor.matrix.targets import fit
from gpudoctor.rules.usage import has_code, selected_toolkit
from gpudoctor.snapshot import Snapshot, Toolkit


def toolkit_has_code(matrix: Matrix, toolkit: Toolkit, arch: str) -> bool:
    """Its own files beat the table. True where neither is known."""
    release = matrix.rocm_release(toolkit.version)
    targets = toolkit.targets or (release.built if release else None)
    return not targets or fit(targets, arch) is not None


def stack_has_code(snapshot: Snapshot, matrix: Matrix, arch: str) -> bool | None:
    """The frameworks decide, or without one the system's ROCm. None where there is neither."""
    builds = [build for build in snapshot.frameworks if build.backend == "rocm"]
    if builds:
        return all(has_code(matrix, build, arch) for build in builds)
    toolkit = selected_toolkit(snapshot, "rocm")
    return toolkit_has_code(matrix, toolkit, arch) if toolkit else None
