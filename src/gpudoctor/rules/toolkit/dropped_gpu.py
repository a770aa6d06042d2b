from collections.abc import Iterator

from gpudoctor.matrix import Matrix
from gpudoctor.rules.registry import Fault, Layer, rule
from gpudoctor.rules.remedies import ChangeToolkit
from gpudoctor.rules.usage import codegen_severity, compiling_toolkit, main_gpus, share_severity
from gpudoctor.rules.words import name_of, toolkit_evidence
from gpudoctor.snapshot import Snapshot
from gpudoctor.versions import major


@rule("toolkit.dropped-gpu", Layer.TOOLKIT, order=3)
def dropped_gpu(snapshot: Snapshot, matrix: Matrix) -> Iterator[Fault]:
    """The selected CUDA toolkit no longer targets the GPU.

    CUDA 12 dropped Kepler; CUDA 13 dropped Maxwell, Pascal and Volta. Driver 580 shows `CUDA Version: 13.0`
    on those GPUs all the same. Go back to an older toolkit, and keep the driver.
    """
    toolkit = compiling_toolkit(snapshot)
    gpus = main_gpus(snapshot, "nvidia")
    if not toolkit:
        return
    lasts = {
        gpu: architecture.last_cuda
        for gpu in gpus
        if (architecture := matrix.architecture(gpu.arch))
        and architecture.last_cuda
        and major(toolkit.version) > major(architecture.last_cuda)
    }
    if lasts:
        stranded = list(lasts)
        yield Fault(
            share_severity(stranded, gpus) if codegen_severity(snapshot, toolkit) == "error" else "warning",
            f"{toolkit.label} no longer compiles for {name_of(stranded, arch=True)}",
            "Nothing that it builds runs on that GPU.",
            (
                *toolkit_evidence(toolkit),
                *dict.fromkeys(f"{gpu.arch} ends with CUDA {last}" for gpu, last in lasts.items()),
            ),
            (ChangeToolkit("cuda"),),
        )
