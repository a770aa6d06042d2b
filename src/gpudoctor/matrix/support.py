"""Which releases and builds serve an architecture."""

from gpudoctor.matrix.builds import TorchBuild
from gpudoctor.matrix.hardware import vendor_of
from gpudoctor.matrix.releases import CudaRelease, CudnnRelease, RocmRelease
from gpudoctor.matrix.store import Matrix
from gpudoctor.matrix.targets import fit, sm
from gpudoctor.snapshot import STACK_OF
from gpudoctor.versions import major


def cuda_releases_for(matrix: Matrix, arch: str) -> list[CudaRelease]:
    return [each for each in matrix.cuda_releases if arch in each.targets]


def rocm_releases_for(matrix: Matrix, arch: str) -> list[RocmRelease]:
    return [each for each in matrix.rocm_releases if arch in each.built]


def cudnn_releases_for(matrix: Matrix, arch: str) -> list[CudnnRelease]:
    """Those with machine code for it, and a build for a CUDA major that targets it."""
    majors = {str(major(each.version)) for each in cuda_releases_for(matrix, arch)}
    return [
        each
        for each in matrix.cudnn_releases
        if sm(each.lowest_sm) <= sm(arch)
        and sm(arch)[0] <= sm(each.highest_sm)[0]
        and majors.intersection(each.cuda_majors)
    ]


def torch_builds_for(matrix: Matrix, arch: str, machine: str) -> list[TorchBuild]:
    """The advertised builds with machine code for it, oldest first."""
    stack = STACK_OF[vendor_of(arch)]
    return [
        each
        for each in matrix.torch_builds
        if each.advertised
        and (each.machine, each.backend) == (machine, stack)
        and fit(each.blas_targets or each.targets or (), arch, each.runtime) == "native"
    ]
