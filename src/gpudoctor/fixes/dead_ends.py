"""Why nothing works, for a fault that no change is proven to clear."""

from msgspec.structs import replace

from gpudoctor.fixes import framework_builds, torch_builds
from gpudoctor.fixes.driver_state import driven_gpus
from gpudoctor.fixes.drivers import suitable_drivers
from gpudoctor.fixes.environment_state import environment_of
from gpudoctor.fixes.wanted_gpus import Reach, wanted_gpus, wanted_vendor
from gpudoctor.matrix import Matrix
from gpudoctor.rules.registry import Fault
from gpudoctor.rules.remedies import ChangeBuild, ChangeDriver, ChangeToolkit, DropLibraryDir, Remedy
from gpudoctor.rules.words import name_of
from gpudoctor.snapshot import Snapshot
from gpudoctor.versions import minor_release

_ROCM_BUILDS = {
    "jax": "jax-rocm7-plugin", "tensorflow": "tensorflow-rocm", "onnxruntime": "onnxruntime-migraphx",
    "cupy": "amd-cupy",
}  # fmt: skip


def explain(fault: Fault, snapshot: Snapshot, matrix: Matrix) -> str:
    reasons = (why_not(remedy, snapshot, matrix) for remedy in fault.remedies)
    fallback = f"No change could be proven to clear this and break nothing else; `gpudoctor explain {fault.id}` says what to look for"
    return next(filter(None, reasons), fallback)


def why_not(remedy: Remedy, snapshot: Snapshot, matrix: Matrix) -> str | None:
    if snapshot.host.jetson and isinstance(remedy, ChangeBuild | ChangeDriver | ChangeToolkit):
        return "On a Jetson, the driver, CUDA and framework builds go by JetPack: install NVIDIA's for your release"
    if isinstance(remedy, ChangeBuild):
        return _no_build(snapshot, matrix, remedy.build)
    if isinstance(remedy, ChangeDriver) and not suitable_drivers(snapshot, matrix):
        gpus = driven_gpus(snapshot)
        together = (
            " together: only hardware can help, so move one to another machine or a virtual one"
            if gpus[1:]
            else ""
        )
        return f"No NVIDIA driver serves {name_of(gpus, arch=True)}{together}"
    if isinstance(remedy, ChangeToolkit):
        return _no_toolkit(snapshot, matrix, remedy)
    if isinstance(remedy, DropLibraryDir):
        return (
            f"Remove {remedy.path}, or the package that installed it; its folder cannot leave the search path"
        )
    return None


def _no_toolkit(snapshot: Snapshot, matrix: Matrix, remedy: ChangeToolkit) -> str | None:
    cuda = remedy.stack == "cuda"
    gpus = wanted_gpus(snapshot, "nvidia" if cuda else "amd")
    lists = (
        [each.targets for each in matrix.cuda_releases]
        if cuda
        else [each.built for each in matrix.rocm_releases]
    )
    if any(all(gpu.arch in targets for gpu in gpus) for targets in lists):
        return None
    way_out = "use one toolkit for each" if gpus[1:] else "only other hardware can help"
    return f"No {'CUDA' if cuda else 'ROCm'} release that gpudoctor knows has code for {name_of(gpus, arch=True)}: {way_out}"


def _reaches(snapshot: Snapshot, matrix: Matrix, name: str) -> list[Reach]:
    if name == "torch":
        return [reach for reach, _ in torch_builds.ranked(snapshot, matrix, None)]
    return [reach for reach, _ in framework_builds.ranked(snapshot, matrix, name, None)]


def _no_build(snapshot: Snapshot, matrix: Matrix, name: str) -> str | None:
    """Lifts one constraint after another, to find the one that bites."""
    vendor, host, environment = wanted_vendor(snapshot, name), snapshot.host, environment_of(snapshot)
    gpus = wanted_gpus(snapshot, vendor)
    named = name_of(gpus, arch=True) or "this machine"
    if name in torch_builds.COMPANIONS:
        return None
    if name != "torch" and vendor == "amd":
        example = f" ({_ROCM_BUILDS[name]})" if name in _ROCM_BUILDS else ""
        return f"Install a ROCm build of {name}{example} for {named}, as rocm.docs.amd.com describes; gpudoctor has no data to choose one"
    if name != "torch" and not any(row.name == name for row in matrix.framework_builds):
        return f"Install or compile a build of {name} for {named}; gpudoctor has no list of its builds"
    if reaches := _reaches(snapshot, matrix, name):
        return _needs_driver(snapshot, name, named) if min(reaches) == Reach.NEEDS_DRIVER else None
    any_python = replace(snapshot, environment=replace(environment, version=None))
    if environment.version and _reaches(any_python, matrix, name):
        pythons = _pythons(any_python, matrix, name)
        return f"No build of {name} for {named} exists for Python {minor_release(environment.version)}: use Python {pythons}"
    if host.glibc and _reaches(replace(any_python, host=replace(host, glibc=None)), matrix, name):
        return f"The builds of {name} for {named} need a newer glibc than {host.glibc}: use a newer system, or a container"
    if len({gpu.arch for gpu in gpus}) > 1:
        return f"No single build of {name} has code for {named}: use one environment for each, and choose between the GPUs with {'CUDA' if vendor == 'nvidia' else 'HIP'}_VISIBLE_DEVICES"
    linux = replace(any_python, host=replace(host, system="linux", machine="x86_64", glibc=None))
    if _reaches(linux, matrix, name):
        way_out = (
            "use WSL 2, or the vendor's own index"
            if host.system == "windows"
            else "compile one, or use the vendor's container"
        )
        return f"gpudoctor knows no GPU build of {name} for {host.system} on {host.machine}: {way_out}"
    return f"No published build of {name} has code for {named}: only compiling it yourself, or other hardware, can help"


def _needs_driver(snapshot: Snapshot, name: str, named: str) -> str:
    python = environment_of(snapshot).version
    scope = f" and Python {minor_release(python)}" if python else ""
    return f"Every build of {name} for {named}{scope} needs a newer driver than {snapshot.nvidia.version or 'this one'}"


def _pythons(snapshot: Snapshot, matrix: Matrix, name: str) -> str:
    if name != "torch":
        return f"{framework_builds.ranked(snapshot, matrix, name, None)[0][1].python_min} or later"
    pythons = torch_builds.ranked(snapshot, matrix, None)[0][1].pythons
    return f"{pythons[0]} to {pythons[-1]}"
