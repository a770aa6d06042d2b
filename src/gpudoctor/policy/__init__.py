"""What a pipeline requires of a machine, and which findings it waives."""

from gpudoctor.policy.gate import Outcome, Policy, Recorded, load_policy

__all__ = ["Outcome", "Policy", "Recorded", "load_policy"]
