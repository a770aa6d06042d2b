"""The trials of the user's own software: each framework, and the chosen compiler."""

import os
from collections.abc import Iterator, Sequence

from gpudoctor.snapshot import STACK_OF, Build, Snapshot, Vendor
from gpudoctor.snapshot.privacy import expand
from gpudoctor.snapshot.trials import ABSENT, COMPILERS, Device, Trial
from gpudoctor.verify.plan import Plan, Step

# What each runs on every GPU. Its module in worker/stack has a function of each name.
FRAMEWORKS = {
    "torch": ("matmul", "convolution"),
    "tensorflow": ("matmul", "convolution"),
    "jax": ("matmul", "convolution"),
    "cupy": ("kernel", "matmul"),
    "onnxruntime": ("matmul", "convolution"),
}
_SUSPECTS = {
    "torch": ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"),
    "tensorflow": ("TF_XLA_FLAGS", "XLA_FLAGS"),
    "jax": ("JAX_PLATFORMS", "JAX_PLATFORM_NAME", "XLA_FLAGS"),
    "cupy": ("CUDA_PATH",),
    "nvcc": ("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "NVCC_CCBIN"),
    "hipcc": ("HIP_PLATFORM", "HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"),
}
_LOADER_SUSPECTS = ("LD_PRELOAD", "LD_LIBRARY_PATH")
# JAX and TensorFlow otherwise take most of a GPU's memory as they start.
_FRUGAL = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


def framework_plan(
    name: str, devices: Sequence[Device], snapshot: Snapshot, hide_others: bool
) -> Plan | Trial:
    """With `hide_others` it sees only `devices`: some frameworks make a context on every GPU in view."""
    environment = snapshot.environment
    if not environment or not environment.python:
        return Trial(name, "start", "skipped", detail="no Python environment was found")
    build = environment.build(name)
    if not build or build.backend in ("cpu", "other"):
        return Trial(name, "start", "skipped", detail="not built for CUDA or ROCm" if build else ABSENT)
    # With no GPU of its own vendor it is tried on the others, to get the error that the user gets.
    vendor = next((each.vendor for each in devices if each.vendor == build.vendor), devices[0].vendor)
    devices = [device for device in devices if device.vendor == vendor]
    numbers = list(range(len(devices))) if hide_others else [device.index for device in devices]
    steps = tuple(_framework_steps(build, devices, numbers))
    variables = _FRUGAL | (_only_visible(devices) if hide_others else {})
    suspects = (*_SUSPECTS.get(name, ()), *_LOADER_SUSPECTS)
    return Plan(name, vendor, steps, expand(environment.python), variables, suspects)


def _framework_steps(build: Build, devices: Sequence[Device], numbers: list[int]) -> Iterator[Step]:
    module = f"stack.{build.name}"
    # A build whose libraries only another framework brings is used after importing that one.
    first = sorted({need.after_import for need in build.libraries if need.after_import})
    opening: dict[str, object] = {"framework": build.name, "first": first, "for_gpus": bool(build.vendor)}
    yield Step("start", "stack.opening.start", opening, vital=True)
    for number, device in zip(numbers, devices, strict=True):
        for place, name in enumerate(FRAMEWORKS[build.name]):
            yield Step(name, f"{module}.{name}", {"device": number}, (device,), vital=place == 0)
    if build.name == "torch":
        yield Step("all-reduce", f"{module}.all_reduce", {"devices": numbers}, tuple(devices))


def compiler_plan(vendor: Vendor, devices: Sequence[Device], snapshot: Snapshot) -> Plan | Trial:
    toolkit, part = snapshot.toolkit(STACK_OF[vendor]), COMPILERS[vendor]
    if not toolkit or not toolkit.compiler:
        return Trial(part, "compile", "skipped", vendor, detail=ABSENT)
    return Plan(
        part, vendor, tuple(_compiler_steps(expand(toolkit.compiler), devices)), suspects=_SUSPECTS[part]
    )


def _compiler_steps(compiler: str, devices: Sequence[Device]) -> Iterator[Step]:
    for arch in dict.fromkeys(device.arch for device in devices):
        alike = tuple(device for device in devices if device.arch == arch)
        yield Step("compile", "stack.compiler.build", {"compiler": compiler, "arch": arch}, alike, vital=True)
        for device in alike:
            yield Step("run", "stack.compiler.run", {"arch": arch, "device": device.index}, (device,))


def _only_visible(devices: Sequence[Device]) -> dict[str, str]:
    """Picks from the user's own list, so that no GPU outside it comes into view."""
    names = ["CUDA_VISIBLE_DEVICES"]
    if devices[0].vendor == "amd":
        names.insert(0, "HIP_VISIBLE_DEVICES")  # HIP falls back on CUDA's variable
    given = next((os.environ[name] for name in names if name in os.environ), None)
    entries = list(dict.fromkeys(given.split(","))) if given else None
    chosen = ",".join(entries[device.index] if entries else str(device.index) for device in devices)
    return dict.fromkeys(names, chosen)
