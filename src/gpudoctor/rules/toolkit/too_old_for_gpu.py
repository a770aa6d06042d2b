from collections.abc import Iterator

from gpudoctor.matrix import Matrix
from gpudoctor.rules.registry import Fault, Layer, rule
from gpudoctor.rules.remedies import ChangeToolkit
from gpudoctor.rules.usage import codegen_severity, compiling_toolkit, main_gpus, share_severity
from gpudoctor.rules.words import name_of, toolkit_evidence
from gpudoctor.snapshot import Snapshot
from gpudoctor.versions import numbers


@rule("toolkit.too-old-for-gpu", Layer.TOOLKIT, order=2)
def too_old_for_gpu(snapshot: Snapshot, matrix: Matrix) -> Iterator[Fault]:
    """The selected CUDA toolkit cannot target the GPU.

    nvcc stops with `Unsupported gpu architecture` where a build names the GPU's target, as -arch=native
    and PyTorch extensions do. sm_89 arrived in CUDA 11.8, and sm_120 in 12.8. The CUDA version that
    nvidia-smi shows is the driver's ceiling, not the toolkit: a newer driver does not help.
    """
    toolkit = compiling_toolkit(snapshot)
    gpus = main_gpus(snapshot, "nvidia")
    if not toolkit:
        return
    firsts = {
        gpu: architecture.first_cuda
        for gpu in gpus
        if (architecture := matrix.architecture(gpu.arch))
        and architecture.first_cuda
        and numbers(toolkit.version, 2) < numbers(architecture.first_cuda, 2)
    }
    if firsts:
        stranded = list(firsts)
        yield Fault(
            share_severity(stranded, gpus) if codegen_severity(snapshot, toolkit) == "error" else "warning",
            f"{toolkit.label} cannot compile for {name_of(stranded, arch=True)}",
            "Builds for it stop with `Unsupported gpu architecture`.",
            (
                *toolkit_evidence(toolkit),
                *dict.fromkeys(f"{gpu.arch} arrived in CUDA {first}" for gpu, first in firsts.items()),
            ),
            (ChangeToolkit("cuda"),),
        )
