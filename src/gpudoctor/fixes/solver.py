"""Tries each remedy's candidates on the snapshot, and keeps those that the rules then accept."""

import importlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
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
PROPOSERS: dict[type[Remedy], str] = {
    remedies.SetVariable: "variables.set_variable",
    remedies.DropLibraryDir: "variables.drop_library_dir",
    remedies.AddLibraryDir: "variables.add_library_dir",
    remedies.ChangeBuild: "builds.change_build",
    remedies.KeepOneOwner: "builds.keep_one_owner",
    remedies.InstallLibrary: "wheels.install_library",
    remedies.ChangeToolkit: "toolkits.change_toolkit",
    remedies.ChangeCompiler: "compilers.change_compiler",
    remedies.ChangeDriver: "drivers.change_driver",
    remedies.Repair: "repairs.repair",
}
# Candidates come filtered and ranked, so a proof that fails this often would go on failing.
_TRIES, _FOLLOW_UP_TRIES = 6, 2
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
    caused: list[Fault]  # those of them that the fault had not hidden


def burden(faults: Iterable[Fault]) -> tuple[int, int]:
    severities = [fault.severity for fault in faults]
    return severities.count("error"), severities.count("warning")


def candidates(remedy: Remedy, snapshot: Snapshot, matrix: Matrix) -> Iterator[Change]:
    if isinstance(remedy, remedies.Advice):
        return iter(())
    module, _, function = PROPOSERS[type(remedy)].rpartition(".")
    propose = getattr(importlib.import_module(f"gpudoctor.fixes.{module}"), function)
    return cast(Iterator[Change], propose(remedy, snapshot, matrix))


class Solver:
    """Solves the faults of one snapshot."""

    def __init__(self, snapshot: Snapshot, matrix: Matrix, faults: Iterable[Fault]):
        self._snapshot, self._matrix = snapshot, matrix
        self._weights = {(fault.id, fault.subject): WEIGHT[fault.severity] for fault in faults}

    def solve(self, fault: Fault) -> list[Proof]:
        """At most one proven change for each remedy, the best first."""
        found = (
            self.best(fault, candidates(each, self._snapshot, self._matrix), each) for each in fault.remedies
        )
        proofs = sorted(
            filter(None, found),
            key=lambda proof: (burden(proof.new), SCOPES.index(proof.change.scope), len(proof.change.steps)),
        )
        kept: list[Proof] = []
        for proof in proofs:
            if not any(_is_no_better(proof, other) for other in kept):
                kept.append(proof)
        return kept

    def best(self, fault: Fault, changes: Iterable[Change], remedy: Remedy) -> Proof | None:
        """The first that clears the fault and causes nothing; else the nearest, with what it needs in turn."""
        partial = []
        for change in islice(changes, _TRIES):
            if proof := self._attempt(fault, change):
                if not proof.caused:
                    return proof
                partial.append(proof)
        followed = (self._follow_up(fault, proof, remedy) for proof in partial[:_FOLLOW_UP_TRIES])
        acceptable = []
        for proof in chain(followed, partial):
            if not proof.caused:
                return proof
            acceptable += [proof] * self._is_lesser_evil(fault, proof)
        return min(acceptable, key=lambda proof: burden(proof.caused), default=None)

    def _attempt(self, fault: Fault, change: Change) -> Proof | None:
        """None if the fault stays. An error or a warning that has become a note is gone."""
        change = msgspec.structs.replace(change, after=complete(change.after, self._matrix))
        faults = judge(change.after, self._matrix)
        for other in faults:
            same = (other.id, other.subject) == (fault.id, fault.subject)
            if same and (other.severity != "note" or fault.severity == "note"):
                return None
        new = [
            each for each in faults if WEIGHT[each.severity] > self._weights.get((each.id, each.subject), 0)
        ]
        echoes, blinding = {echo.id for echo in fault.echoes}, fault.id.startswith(_BLINDING)
        caused = [
            each
            for each in new
            if each.id.startswith(change.answers_for) or not (blinding or each.id in echoes)
        ]
        return Proof(change, faults, new, caused)

    def _follow_up(self, fault: Fault, proof: Proof, used: Remedy) -> Proof:
        """Adds what the change needs in turn, such as the driver for a newer build."""
        tried = {used}
        while proof.caused:
            untried = [remedy for remedy in proof.caused[0].remedies if remedy not in tried]
            tried.update(untried)
            attempts = (
                self._attempt(fault, proof.change.then(change))
                for remedy in untried
                for change in islice(candidates(remedy, proof.change.after, self._matrix), _FOLLOW_UP_TRIES)
            )
            better = next(
                (each for each in attempts if each and burden(each.caused) < burden(proof.caused)), None
            )
            if better is None:
                break
            proof = better
        return proof

    def _is_lesser_evil(self, fault: Fault, proof: Proof) -> bool:
        """Breaking another framework never is, though beside the mended one that would be only a warning."""
        others = {build.name for build in self._snapshot.frameworks} - {fault.subject.partition("/")[0]}
        return all(
            WEIGHT[each.severity] < WEIGHT[fault.severity] and each.subject.partition("/")[0] not in others
            for each in proof.caused
        )


def _is_no_better(proof: Proof, other: Proof) -> bool:
    """Than one that ranks above it: it leaves more errors, or does all that the other does."""
    if burden(proof.new)[0] > burden(other.new)[0]:
        return True
    return other.change.effects <= proof.change.effects
