"""The compatibility data of compat/, and the lookups over it."""

from gpudoctor.matrix.builds import FrameworkBuild, TorchBuild
from gpudoctor.matrix.completion import complete
from gpudoctor.matrix.hardware import Architecture, Feature, GpuModel
from gpudoctor.matrix.releases import CudaRelease, CudnnRelease, DriverBranch, Override, RocmRelease
from gpudoctor.matrix.store import Matrix, load_matrix
from gpudoctor.matrix.tables import Row

__all__ = [
    "Architecture", "CudaRelease", "CudnnRelease", "DriverBranch", "Feature", "FrameworkBuild", "GpuModel",
    "Matrix", "Override", "RocmRelease", "Row", "TorchBuild", "complete", "load_matrix",
]  # fmt: skip
