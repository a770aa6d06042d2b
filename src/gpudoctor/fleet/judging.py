"""Judges many machines, and solves each fix once for all those of one make-up."""

import hashlib

import msgspec
from msgspec.structs import replace

from gpudoctor.findings import Finding, Status
from gpudoctor.fixes import check_report
from gpudoctor.fleet.profile import Profile, profile_of
from gpudoctor.fleet.readings import LIVE_RULES, steady
from gpudoctor.matrix import Matrix, complete
from gpudoctor.policy import Policy, Recorded
from gpudoctor.rules.registry import Fault, all_rules
from gpudoctor.snapshot import Snapshot


class Verdict(msgspec.Struct, frozen=True):
    status: Status
    findings: tuple[Finding, ...]
    profile: Profile


class Judge:
    """Runs only the rules that read passing readings on a machine whose like it has seen."""

    def __init__(self, matrix: Matrix, policy: Policy) -> None:
        self._matrix, self._policy = matrix, policy
        self._live = [
            (r.id, r.check) for r in all_rules().values() if r.check and r.id.startswith(LIVE_RULES)
        ]
        self._verdicts: dict[bytes, tuple[Verdict, list[tuple[str, Fault]]]] = {}

    def __call__(self, snapshot: Snapshot, recorded: Recorded) -> Verdict:
        snapshot = complete(snapshot, self._matrix)
        live = [(id, fault) for id, check in self._live for fault in check(snapshot, self._matrix)]
        outline = [(id, fault.severity, fault.subject, fault.remedies) for id, fault in live]
        key = hashlib.sha256(msgspec.msgpack.encode((steady(snapshot), outline, recorded))).digest()
        if key not in self._verdicts:
            report = self._policy.over(recorded, self._matrix).apply(check_report(snapshot, self._matrix))
            self._verdicts[key] = (
                Verdict(report.status, report.findings, profile_of(snapshot, self._matrix)),
                live,
            )
        verdict, seen = self._verdicts[key]
        return verdict if live == seen else _reworded(verdict, seen, live)


def _reworded(verdict: Verdict, seen: list[tuple[str, Fault]], live: list[tuple[str, Fault]]) -> Verdict:
    """The same faults, in this machine's own temperatures and counts."""
    own = {(id, old.subject, old.title): new for (id, old), (_, new) in zip(seen, live, strict=True)}
    titles = {(id, title): fault.title for (id, _, title), fault in own.items()}

    def reword(finding: Finding) -> Finding:
        echoes = tuple(
            replace(echo, title=titles.get((echo.id, echo.title), echo.title)) for echo in finding.echoes
        )
        fault = own.get((finding.id, finding.subject, finding.title), finding)
        return replace(
            finding, title=fault.title, impact=fault.impact, evidence=fault.evidence, echoes=echoes
        )

    return replace(verdict, findings=tuple(map(reword, verdict.findings)))
