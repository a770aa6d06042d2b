"""Which listed packages concern the GPU, and how the two kinds of listing become an environment."""

import re
from collections.abc import Iterable, Iterator

from gpudoctor.snapshot import Package

VERSION = r"\d{1,9}(?:\.\d{1,9})+[\w.+!-]{0,60}"

_GPU_PACKAGE = re.compile(
    r"(py)?torch|torch(vision|audio)|xformers|flash-attn|vllm|bitsandbytes|deepspeed|(pytorch-)?triton(-rocm)?"
    r"|tensorflow(-cpu|-gpu|-rocm)?|jax(lib)?|jax-(cuda|rocm)\d+-(plugin|pjrt)|cupy(-cuda\d+x?|-rocm-[\d-]+)?"
    r"|onnxruntime(-gpu|-rocm|-directml|-migraphx)?|ctranslate2|tensorrt(-cu\d+)?"
    r"|nvidia-(cu|nccl|nvjitlink|nvshmem)[a-z0-9-]*|rocm-sdk-[a-z0-9-]+|amd-torch-device-[a-z0-9-]+"
    r"|cudatoolkit|cuda-(version|cudart|nvcc)|pytorch-(cuda|mutex)|cpuonly"
)


def concerns_gpu(name: str) -> bool:
    return bool(_GPU_PACKAGE.fullmatch(name))


def listings(packages: Iterable[Package]) -> Iterator[tuple[Package, ...]]:
    """A name that comes again starts another listing, such as the one after an upgrade."""
    listing: dict[str, Package] = {}
    for package in packages:
        if package.name in listing:
            yield tuple(listing.values())
            listing = {}
        listing[package.name] = package
    if listing:
        yield tuple(listing.values())
