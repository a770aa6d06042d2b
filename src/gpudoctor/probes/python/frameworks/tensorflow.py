"""TensorFlow. It opens CUDA's libraries by name, and skips the GPUs if one is missing."""

import re

from msgspec.structs import replace

from gpudoctor.binaries.gpucode import target_order
from gpudoctor.probes.linking import Habits, Process
from gpudoctor.probes.python import files
from gpudoctor.probes.python.context import Context, with_targets
from gpudoctor.probes.python.sonames import XLA_OPENS, cuda_sonames
from gpudoctor.snapshot import Build
from gpudoctor.versions import major, minor_release, numbers


def read(context: Context) -> Build | None:
    build = context.installed("tensorflow")
    if build is None:
        return None
    info = files.text(f"{build.location}/python/platform/build_info.py")
    framework = f"{build.location}/libtensorflow_framework.so.2"
    kernels = (f"{build.location}/libtensorflow_cc.so.2", framework)
    if _setting(info, "is_rocm_build") == "True":
        build = with_targets(
            replace(build, backend="rocm", runtime=context.rocm_in_runpath(framework)), kernels
        )
        return replace(build, libraries=context.libraries(Habits(), lambda p: p.load(framework, "import")))
    if (is_cuda := _setting(info, "is_cuda_build")) != "True":
        return replace(build, backend="cpu" if is_cuda else None)
    # A vendor's build, such as 2.17.0+nv25.2, keeps the pins of PyPI's.
    pins = {} if "+" in build.version else context.pins(context.inventory.owner("tensorflow"), "and-cuda")
    build = _cuda_build(build, info, pins)
    build = build if "cudnn" in pins else context.with_published(build)
    build = build if build.targets else with_targets(build, kernels)

    def start(process: Process) -> None:
        process.load(framework, "import")
        cudnn = [f"libcudnn.so.{major(build.cudnn)}"] if build.cudnn else []
        process.open([*cuda_sonames(build.runtime, XLA_OPENS), *cudnn], framework, "gpu")
        process.open(["libnccl.so.2"] if "nccl" in pins else [], framework, "request")

    habits = Habits(minimums={"cudnn": minor_release(build.cudnn)} if build.cudnn else {}, pins=pins)
    return replace(build, libraries=context.libraries(habits, start))


def _cuda_build(build: Build, info: str, pins: dict[str, str]) -> Build:
    """From 2.22 the file no longer has versions, and it never had cuDNN's minor. The pins have both."""
    runtime = _setting(info, "cuda_version") or pins.get("cudart", "")
    cudnn = "{}.{}.{}".format(*numbers(pins["cudnn"])) if "cudnn" in pins else _setting(info, "cudnn_version")
    runtime, cudnn = runtime.removeprefix("64_"), cudnn.removeprefix("64_")  # Windows: "64_112", "64_8"
    if re.fullmatch(r"\d{3}", runtime):
        runtime = f"{runtime[:2]}.{runtime[2]}"
    stated = re.findall(r"(?:sm|compute)_\d+[af]?", info)
    # Its compiler wrapper turns compute_NN into machine code as well as PTX.
    targets = sorted({*stated, *(each.replace("compute", "sm") for each in stated)}, key=target_order)
    return replace(
        build,
        backend="cuda",
        runtime=".".join(runtime.split(".")[:2]) or None,
        cudnn=cudnn or None,
        targets=tuple(targets) or None,
        origin="build_info.py" if targets else None,
    )


def _setting(info: str, key: str) -> str:
    """Reads `('key', value)`, `'key': value` and `key = value`."""
    match = re.search(rf"""\b{key}["']? *[,:=] *["']?([\w.]+)""", info)
    return match[1] if match else ""
