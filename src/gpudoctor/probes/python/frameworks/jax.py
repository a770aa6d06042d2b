"""JAX. Its GPU code is in a plugin, or until 0.4.29 in a special jaxlib."""

import os
import re

from msgspec.structs import replace

from gpudoctor.probes.linking import Habits, Process
from gpudoctor.probes.python import files
from gpudoctor.probes.python.context import Context, with_targets
from gpudoctor.probes.python.distributions import Distribution
from gpudoctor.probes.python.sonames import XLA_OPENS, cuda_sonames
from gpudoctor.snapshot import Build
from gpudoctor.versions import minor_release

_FLOORS = dict.fromkeys(("cudart", "cublas", "cusparse"), "12.1")  # a plugin refuses to start with less
_PLUGIN = r"jax-(cuda|rocm)(\d+)-plugin"


def read(context: Context) -> Build | None:
    build, jaxlib = context.installed("jax"), context.installed("jaxlib")
    if build is None or jaxlib is None:
        return None
    # jaxlib tries a CUDA 13 plugin before one for CUDA 12.
    if plugin := max(context.inventory.matching(_PLUGIN), key=lambda each: each.name, default=None):
        return _plugin(build, plugin, context)
    if os.path.isdir(folder := f"{jaxlib.location}/cuda") and files.matching(folder, r".*\.so"):
        return _all_in_one(build, jaxlib, context)
    if files.matching(f"{jaxlib.location}/rocm", r".*\.so"):
        build = replace(build, backend="rocm")
        return with_targets(build, files.matching(f"{jaxlib.location}/rocm", r".*linalg.*\.so"))
    others = any(files.names(f"{site}/jax_plugins") for site in context.inventory.path)
    tpu = context.inventory.folder("libtpu")
    return replace(build, backend="other" if tpu else None if others else "cpu")


def _plugin(build: Build, plugin: Distribution, context: Context) -> Build:
    stack, number = re.findall(_PLUGIN, plugin.name)[0]
    folder = f"{plugin.site}/{plugin.name.replace('-', '_')}"
    runtime = f"jax_plugins/xla_{stack}{number}"
    engine = next(
        filter(
            os.path.isfile, (f"{site}/{runtime}/xla_{stack}_plugin.so" for site in context.inventory.path)
        ),
        f"{folder}/_versions.so",
    )
    build = replace(build, version=plugin.version, distribution=plugin.name)
    build = with_targets(build, [f"{folder}/_linalg.so", *files.matching(folder, r".*\.so"), engine])
    if stack == "rocm":  # "60" stands for any 6.x
        build = replace(build, backend="rocm", runtime="6" if number == "60" else number)
        habits = Habits(last_resort=context.search.wheel_folders)
        return replace(
            build, libraries=context.libraries(habits, lambda process: process.load(engine, "gpu"))
        )
    pins = context.pins(plugin, "with-cuda")
    cudnn = minor_release(pins["cudnn"]) if "cudnn" in pins else None
    preloads = "_load_nvidia_libraries" in files.text(f"{os.path.dirname(engine)}/__init__.py")
    build = replace(build, backend="cuda", runtime=number, cudnn=cudnn)
    return _with_libraries(build, engine, pins, preloads, context)


def _all_in_one(build: Build, jaxlib: Build, context: Context) -> Build:
    """Its local version tells the rest: "+cuda11.cudnn86", "+cuda12.cudnn91"."""
    local = re.search(r"\+cuda(\d\d)\d?(?:\.cudnn(\d)(\d))?", jaxlib.version)
    engine = f"{jaxlib.location}/xla_extension.so"
    cudnn = f"{local[2]}.{local[3]}" if local and local[2] else None
    build = replace(build, version=jaxlib.version, distribution="jaxlib", backend="cuda", cudnn=cudnn)
    build = replace(build, runtime=local[1] if local else None)
    build = with_targets(build, [*files.matching(f"{jaxlib.location}/cuda", r".*linalg.*\.so"), engine])
    return _with_libraries(build, engine, {}, False, context)


def _with_libraries(
    build: Build, engine: str, pins: dict[str, str], preloads: bool, context: Context
) -> Build:
    def start(process: Process) -> None:
        process.load(engine, "gpu")
        cudnn = [f"libcudnn.so.{build.cudnn.partition('.')[0]}"] if build.cudnn else []
        process.open([*cuda_sonames(build.runtime, XLA_OPENS), *cudnn], engine, "gpu")
        process.open(["libnccl.so.2"] if "nccl" in pins else [], engine, "request")

    floors = _FLOORS if build.distribution != "jaxlib" else {}
    habits = Habits(
        minimums={**floors, "cudnn": build.cudnn} if build.cudnn else floors,
        pins=pins,
        preloads=frozenset((*XLA_OPENS, "cudnn", "nccl") if preloads else ()),
    )
    return replace(build, libraries=context.libraries(habits, start))
