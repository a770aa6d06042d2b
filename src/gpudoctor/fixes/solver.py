"""Tries each remedy's candidates on the snapshot, and keeps those that the rules then accept."""

import importlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import cast

import msgspec

from gpudoctor.findings import WEIGHT
from gpudoctor.fixes.change import SCOPES, Change
from gpudoctor.matrix import Matrix, complete
from gpudoctor.rules import remedies
from gpudoctor.rules.engine import judge
from gpudoctor.rules.registry import Fault
from gpudoctor.rules.remedies import Remedy
from gpudoctor.snapshot import Snapshot

# Each takes the remedy, the snapshot and the matrix, and yields changes lazily, the best first.
# They are named, not imported, so that a check loads only those that its faults call for.
_PROPOSERS: dict[type[Remedy], str] = {
    remedies.SetVariable: "variables.set_variable",
    remedies.DropLibraryDir: "variables.drop_library_dir",
    remedies.AddLibraryDir: "variables.add_library_dir",
}
# Candidates come filtered and ranked, so a proof that fails this often would go on failing.
TRIES = 6
# Faults that keep a GPU or a framework from being judged at all, and so can hide others.
_BLINDING = (
    "wsl.",
    "container.",
    "gpu.",
    "driver.",
    "build.duplicate",
    "build.cpu-only",
    "build.wrong-vendor",
)


class Proof(msgspec.Struct, frozen=True):
    """A change, and what the rules say after it."""

    change: Change
    faults: list[Fault]
    new: list[Fault]  # errors and warnings that were not there before

    @property
    def burden(self) -> tuple[int, int]:
        return burden(self.new)


def burden(faults: Iterable[Fault]) -> tuple[int, int]:
    severities = [fault.severity for fault in faults]
    return severities.count("error"), severities.count("warning")


def candidates(remedy: Remedy, snapshot: Snapshot, matrix: Matrix) -> Iterator[Change]:
    if type(remedy) not in _PROPOSERS:
        return iter(())
    module, _, function = _PROPOSERS[type(remedy)].rpartition(".")
    propose = getattr(importlib.import_module(f"gpudoctor.fixes.{module}"), function)
    return cast(Iterator[Change], propose(remedy, snapshot, matrix))


class Solver:
    """Solves the faults of one snapshot."""

    def __init__(self, snapshot: Snapshot, matrix: Matrix, faults: list[Fault]):
        self._snapshot, self._matrix = snapshot, matrix
        self._weights = {(fault.id, fault.subject): WEIGHT[fault.severity] for fault in faults}

    def solve(self, fault: Fault) -> list[Proof]:
        """At most one proven change for each remedy, the best first."""
        found = (self._best(fault, remedy) for remedy in fault.remedies)
        proofs = sorted(
            (proof for proof in found if proof),
            key=lambda proof: (proof.burden, SCOPES.index(proof.change.scope), len(proof.change.steps)),
        )
        distinct: dict[frozenset[str], Proof] = {}
        for proof in proofs:
            if proof.burden[0] == proofs[0].burden[0]:
                fix = proof.change.as_fix()
                distinct.setdefault(frozenset(fix.commands or (fix.summary,)), proof)
        return list(distinct.values())

    def attempt(self, change: Change) -> Proof:
        change = msgspec.structs.replace(change, after=complete(change.after, self._matrix))
        faults = judge(change.after, self._matrix)
        new = [
            each for each in faults if WEIGHT[each.severity] > self._weights.get((each.id, each.subject), 0)
        ]
        return Proof(change, faults, new)

    def _best(self, fault: Fault, remedy: Remedy) -> Proof | None:
        partial = []
        for change in islice(candidates(remedy, self._snapshot, self._matrix), TRIES):
            proof = self.attempt(change)
            if _clears(proof, fault):
                if not _caused(proof, fault):
                    return proof
                partial.append(proof)
        if not partial:
            return None
        closest = min(partial, key=lambda proof: burden(_caused(proof, fault)))
        options = (self._follow_up(closest, fault, remedy), closest)
        return next((proof for proof in options if proof and _acceptable(proof, fault)), None)

    def _follow_up(self, proof: Proof, fault: Fault, used: Remedy) -> Proof | None:
        """Adds what the change needs in turn, such as the driver for a newer build."""
        tried = {used}
        while caused := _caused(proof, fault):
            untried = [remedy for remedy in caused[0].remedies if remedy not in tried]
            tried.update(untried)
            attempts = (
                self.attempt(proof.change.then(change))
                for remedy in untried
                for change in islice(candidates(remedy, proof.change.after, self._matrix), 2)
            )
            before = burden(caused)
            better = (
                each for each in attempts if _clears(each, fault) and burden(_caused(each, fault)) < before
            )
            if not (found := next(better, None)):
                break
            proof = found
        return proof


def _clears(proof: Proof, fault: Fault) -> bool:
    """An error or a warning that has become a note is gone too."""
    return not any(
        (other.id, other.subject) == (fault.id, fault.subject)
        and (other.severity != "note" or fault.severity == "note")
        for other in proof.faults
    )


def _caused(proof: Proof, fault: Fault) -> list[Fault]:
    """The new errors and warnings, less those that the fault had hidden."""
    echoes = {echo.id for echo in fault.echoes}
    blinding = fault.id.startswith(_BLINDING)
    return [
        other
        for other in proof.new
        if other.id.startswith(proof.change.answers_for) or not (blinding or other.id in echoes)
    ]


def _acceptable(proof: Proof, fault: Fault) -> bool:
    return all(WEIGHT[other.severity] < WEIGHT[fault.severity] for other in _caused(proof, fault))
