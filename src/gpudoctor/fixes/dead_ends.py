"""Why nothing works, for a fault that no change is proven to clear."""

from gpudoctor.matrix import Matrix
from gpudoctor.rules.registry import Fault
from gpudoctor.snapshot import Snapshot


def explain(fault: Fault, snapshot: Snapshot, matrix: Matrix) -> str:
    return f"No known change clears this without breaking something else; see `gpudoctor explain {fault.id}`"
