from collections.abc import Iterator

from gpudoctor.matrix import Matrix
from gpudoctor.rules.registry import Fault, Layer, rule
from gpudoctor.rules.remedies import ChangeBuild
from gpudoctor.rules.usage import build_severity
from gpudoctor.rules.words import name_of
from gpudoctor.snapshot import STACK_NAMES, STACK_OF, VENDOR_NAMES, Snapshot


@rule("build.wrong-vendor", Layer.PLATFORM, order=9)
def wrong_vendor(snapshot: Snapshot, matrix: Matrix) -> Iterator[Fault]:
    """The framework is built for CUDA on a machine with only AMD GPUs, or the reverse.

    PyPI's PyTorch is the CUDA build, and on an AMD machine it asks for an NVIDIA driver. That would not
    help: install the ROCm build.
    """
    gpus = snapshot.gpus or ()
    for build in snapshot.builds:
        if gpus and build.vendor and build.role != "companion" and not snapshot.gpus_of(build.vendor):
            stack = STACK_NAMES[STACK_OF[build.vendor]]
            yield Fault(
                build_severity(snapshot, matrix, build, "error"),
                f"{build.label} is a {stack} build, but the GPU here is {VENDOR_NAMES[gpus[0].vendor]}'s",
                f"It cannot use {name_of(gpus)}.",
                remedies=(ChangeBuild(build.name),),
                subject=build.name,
            )
