"""Joins what the trials showed to what the other rules predicted.

The engine's `echo_of` will not do: a failed trial outranks the warning that explains it, and its error
must survive as evidence.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from gpudoctor.findings import WEIGHT, Echo, Finding
from gpudoctor.rules.verify._failures import subject_of
from gpudoctor.snapshot.trials import COMPILERS, DRIVER, Trial

UNFORESEEN = "`gpudoctor check` finds nothing that explains this"

# The ids, or their beginnings, that say that a part will fail.
_STOPS_DRIVER = (
    "wsl.", "container.no-gpu", "driver.", "gpu.none", "gpu.hidden", "gpu.passthrough", "gpu.mig-empty",
    "gpu.no-bar", "rocm.",
)  # fmt: skip
_STOPS_COMPILER = (
    "toolkit.too-old-for-gpu", "toolkit.dropped-gpu", "toolkit.newer-than-driver", "toolkit.host-compiler",
    "rocm.unsupported-gpu",
)  # fmt: skip
_STOPS_FRAMEWORK = ("build.", "library.", "cudnn.")
# These can explain a failure, but a short trial that passes says nothing against them.
_MAY_STOP_GPU = ("gpu.unhealthy", "pcie.errors")
_MAY_STOP_FRAMEWORK = ("rocm.bad-override", "rocm.integrated-gpu")


def reconcile(findings: Sequence[Finding], trials: Sequence[Trial]) -> tuple[Finding, ...]:
    """Puts each failure beneath its cause, which becomes an error. The evidence notes any disagreement."""
    failures = [each for each in findings if each.id.startswith("verify.") and each.severity == "error"]
    others = [each for each in findings if each not in failures]
    causes: dict[int, Finding] = {}
    unexplained = []
    for failure in failures:
        trial = next(each for each in trials if each.failed and subject_of(each) == failure.subject)
        place = next((at for at, each in enumerate(others) if _explains(each, trial)), None)
        if place is None:
            unexplained.append(replace(failure, evidence=(*failure.evidence, UNFORESEEN)))
        else:
            causes[place] = _with_failure(causes.get(place, others[place]), failure)
    rest = [_with_doubt(each, trials) for at, each in enumerate(others) if at not in causes]
    ranked = [*(causes[at] for at in sorted(causes)), *unexplained, *rest]
    return tuple(sorted(ranked, key=lambda finding: -WEIGHT[finding.severity]))


def _explains(finding: Finding, trial: Trial) -> bool:
    if finding.severity == "note":
        return False
    if name := trial.passes_without:
        commands = (command for fix in finding.fixes for command in fix.commands)
        mentioned = any(name in text for text in (finding.title, *finding.evidence, *commands))
        # Many findings speak of the loader's variables, so for those a mention is not enough.
        if not mentioned or not name.startswith("LD_"):
            return mentioned
    if trial.part != DRIVER:
        return _predicts_failure(finding, trial) or finding.id in _MAY_STOP_FRAMEWORK
    return _predicts_failure(finding, trial) or (finding.id in _MAY_STOP_GPU and _same_gpu(finding, trial))


def _predicts_failure(finding: Finding, trial: Trial) -> bool:
    if trial.part == DRIVER:
        other_vendor = {"nvidia": "rocm.", "amd": "wsl.linux-driver"}.get(trial.vendor or "", " ")
        return (
            finding.id.startswith(_STOPS_DRIVER)
            and not finding.id.startswith(other_vendor)
            and _same_gpu(finding, trial)
        )
    if trial.part in COMPILERS.values():
        return finding.id.startswith(_STOPS_COMPILER)
    owner = finding.subject.partition("/")[0]
    return finding.id.startswith(_STOPS_FRAMEWORK) and trial.part in (owner, owner.partition("-")[0])


def _same_gpu(finding: Finding, trial: Trial) -> bool:
    """True too where either is about no GPU in particular."""
    names_one = ":" in finding.subject
    return not (names_one and trial.device) or finding.subject.startswith(subject_of(trial))


def _with_failure(cause: Finding, failure: Finding) -> Finding:
    return replace(
        cause,
        severity="error",
        evidence=tuple(dict.fromkeys((*cause.evidence, *failure.evidence))),
        echoes=(*cause.echoes, Echo(failure.id, failure.title)),
    )


def _with_doubt(finding: Finding, trials: Sequence[Trial]) -> Finding:
    ran = [trial for trial in trials if trial.device and _predicts_failure(finding, trial)]
    ran = [trial for trial in ran if trial.outcome != "skipped"]
    if finding.severity == "note" or not ran or any(trial.failed for trial in ran):
        return finding
    gpus = ", ".join(dict.fromkeys(trial.device.label for trial in ran if trial.device))
    doubt = f"`gpudoctor check` reports this, yet every {ran[0].part} trial passed on {gpus}"
    return replace(finding, evidence=(*finding.evidence, doubt))
