"""Which gfx targets the ROCm software in use has code for, and how to keep to those GPUs."""

from collections.abc import Sequence

from gpudoctor.matrix import Matrix
from gpudoctor.matrix.targets import fit
from gpudoctor.rules.remedies import SetVariable
from gpudoctor.rules.usage import has_code, numbered_gpus, selected_toolkit
from gpudoctor.rules.visibility import HIP, ROCR, filters
from gpudoctor.rules.words import name_of
from gpudoctor.snapshot import Gpu, Snapshot, Toolkit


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


def choose_only(snapshot: Snapshot, wanted: Sequence[Gpu]) -> SetVariable:
    """Through the last variable that is offered them, so that no other one renumbers its choice."""
    everyone = numbered_gpus(snapshot, "amd")
    able = [each for each in filters(snapshot, "amd", everyone) if wanted[0] in each.offered]
    name = able[-1].variable if able else HIP if snapshot.host.system == "windows" else ROCR
    offered = able[-1].offered if able else everyone
    places = ",".join(str(place) for place, gpu in enumerate(offered) if gpu in wanted)
    return SetVariable(name, places, f"Set {name} to {places}, which leaves only {name_of(wanted)}")
