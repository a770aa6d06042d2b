"""What a pipeline requires of a machine, and which findings it waives."""

from gpudoctor.policy.gate import Outcome, Policy, load_policy

__all__ = ["Outcome", "Policy", "load_policy"]
