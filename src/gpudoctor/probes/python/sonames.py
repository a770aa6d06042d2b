"""The sonames of a CUDA release's libraries, for builds that open them by name and so do not list them."""

from collections.abc import Iterable

from gpudoctor.versions import numbers

_ABI = {
    11: {"cudart": "11.0", "nvrtc": "11.2", "cufft": "10", "curand": "10"},
    12: {"cufft": "11", "curand": "10", "cusolver": "11"},
    13: {"cufft": "12", "curand": "10", "cusolver": "12", "cusparse": "12"},
}
_ALWAYS_THE_MAJOR = ("cudart", "cublas", "cublasLt", "nvrtc")

# What JAX and TensorFlow open by name, beside cuDNN.
XLA_OPENS = ("cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse")


def cuda_sonames(runtime: str | None, libraries: Iterable[str]) -> list[str]:
    """Leaves out those that this release may number in a way that we do not know."""
    major, minor = numbers(runtime, 2)
    if major < 11 or (major == 11 and "." in (runtime or "") and minor < 2):  # each minor had its own
        return (
            [f"libcudart.so.{major}.{minor if major < 11 else 0}"] if major and "cudart" in libraries else []
        )
    known = (name for name in libraries if major in _ABI or name in _ALWAYS_THE_MAJOR)
    return [f"lib{name}.so.{_ABI.get(major, {}).get(name, major)}" for name in known]
