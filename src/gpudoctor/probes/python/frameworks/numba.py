"""Numba. It compiles for whichever CUDA it finds, and most who install it use only the CPU."""

from msgspec.structs import replace

from gpudoctor.probes.python.context import Context
from gpudoctor.snapshot import Build


def read(context: Context) -> Build | None:
    build = context.installed("numba")
    return build and replace(build, backend="any", compiles_kernels=True)
