"""What a paste does not show, and which command would."""

from collections.abc import Iterator

from gpudoctor.catalog import Catalog, complete
from gpudoctor.snapshot import Gap, Snapshot


def missing_facts(snapshot: Snapshot, catalog: Catalog) -> Iterator[Gap]:
    completed = complete(snapshot, catalog)
    yield from _hardware(completed)
    if snapshot.toolkits is None:
        yield _absent("Toolkit", None if snapshot.gpus_of("amd") else "nvcc --version")
    if snapshot.environment is None:
        yield _absent(Gap.ENVIRONMENT, "python -m torch.utils.collect_env")
    packages = snapshot.environment.packages if snapshot.environment else ()
    for stated, build in zip(snapshot.frameworks, completed.frameworks, strict=True):
        provides = catalog.software.provided_by(build.name)
        owners = [each.name for each in packages if each.active and provides and each.provides == provides]
        if len(owners) > 1:
            why = f"{' and '.join(owners)} overwrite each other, and the paste does not say which came last"
            yield Gap(f"Which {build.name} is imported", why)
        elif build.backend is None:
            yield Gap(build.label, "the paste does not say what it was built for")
        elif stated.backend is None and "+" not in build.version:
            yield Gap(f"The variant of {build.label}", "not in the paste, so PyPI's is assumed")
        elif build.vendor and build.targets is None and not build.compiles_kernels:
            yield Gap(f"The GPU code of {build.label}", "not in the paste, and the tables lack this build")
    if any(build.vendor for build in completed.builds):
        yield Gap("Which libraries load", "only gpudoctor check on that machine can tell")


def _hardware(snapshot: Snapshot) -> Iterator[Gap]:
    if snapshot.gpus is None:
        yield _absent("GPUs", "nvidia-smi or rocminfo")
    if snapshot.nvidia.version is None and (snapshot.gpus is None or snapshot.gpus_of("nvidia")):
        yield _absent("Driver version", "nvidia-smi")
    for gpu in snapshot.gpus or ():
        if gpu.arch is None:
            command = "nvidia-smi -q" if gpu.vendor == "nvidia" else "rocminfo"
            yield Gap(
                f"The architecture of {gpu.name or gpu.label}",
                f"the name does not tell; add the output of {command}",
            )
        if gpu.link is None and not gpu.integrated:
            yield _absent("PCIe link", "nvidia-smi -q" if gpu.vendor == "nvidia" else "sudo lspci -vv")


def _absent(what: str, command: str | None) -> Gap:
    return Gap(what, f"not in the paste; add the output of {command}" if command else "not in the paste")
