"""Runs the reader of every framework and companion."""

import importlib
import time
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from gpudoctor.probes.python.context import Context
from gpudoctor.probes.python.deep import Progress, read_others
from gpudoctor.probes.python.frameworks import companions
from gpudoctor.probes.python.layout import Layout
from gpudoctor.snapshot import Build, Environment, Gap

# Each has a file of that name in frameworks/. PyTorch is first: others may load its libraries.
_IMPORTS = (
    "torch", "tensorflow", "jax", "cupy", "numba", "onnxruntime", "ctranslate2", "tensorrt", "llama_cpp",
    "bitsandbytes",
)  # fmt: skip


def read_environment(
    layout: Layout, environ: Mapping[str, str], deadline: float, deep: bool, progress: Progress | None
) -> tuple[Environment, tuple[Gap, ...]]:
    context = Context(layout, environ)
    gaps = []
    for build in _builds(context, deep, progress):
        context.builds[build.name] = build
        if build.backend is None and build.role == "framework":
            gaps.append(Gap(f"{build.label} build", "its files do not say what it was built for"))
        if time.monotonic() > deadline:
            gaps.append(Gap("Python packages", f"time ran out after {build.name}", failed=True))
            break
    packages, builds = context.inventory.packages(), tuple(context.builds.values())
    return replace(layout.environment, packages=packages, builds=builds), tuple(gaps)


def _builds(context: Context, deep: bool, progress: Progress | None) -> Iterator[Build]:
    for name in _IMPORTS:
        if context.inventory.folder(name):
            reader = importlib.import_module(f"gpudoctor.probes.python.frameworks.{name}")
            yield from filter(None, [reader.read(context)])
    yield from companions.read(context)
    if deep:
        yield from read_others(context, progress)
