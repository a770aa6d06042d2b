"""`gpudoctor check`."""

import importlib
from functools import partial

from gpudoctor.catalog import Catalog
from gpudoctor.commands import PROBE_TIMEOUT_S
from gpudoctor.commands.gate import Gated, policy_for
from gpudoctor.commands.inputs import Path, Progress, Source, Texts, listed, obtain, open_catalog
from gpudoctor.findings import CheckReport
from gpudoctor.fixes.diagnosis import check_report
from gpudoctor.rules.registry import rules_for
from gpudoctor.shell import written_for
from gpudoctor.snapshot import Snapshot

_FOR_THE_CALLER: list[str] = []


def check(
    *,
    python: Path | None = None,
    source: Source | None = None,
    require: Texts = (),
    ignore: Texts = (),
    assume: Texts = (),
    config: Path | bool = True,
    deep: bool = False,
    port_counters: bool = False,
    identify: bool = False,
    timeout: float = PROBE_TIMEOUT_S,
    shell: str | None = None,
    compat: Path | None = None,
    progress: Progress | None = None,
) -> Gated[CheckReport]:
    """Diagnoses this machine, or the one in `source`.

    `config` is a settings file, True for that of GPUDOCTOR_CONFIG or else the nearest one, or False for none.
    In a notebook, `python=sys.executable` is sure to inspect the kernel's environment.
    """
    catalog = open_catalog(compat)
    snapshot = obtain(
        catalog,
        source,
        python,
        timeout,
        deep=deep,
        identify=identify,
        progress=progress,
        counters=port_counters,
        meanwhile=partial(_load_for_judging, catalog),
    )
    policy = policy_for(catalog, require, ignore, config)
    if assumptions := listed(assume):
        from gpudoctor.fixes.assume import assume as assumed

        snapshot = assumed(snapshot, catalog, assumptions)
    with written_for(shell, here=source is None):
        report = check_report(snapshot, catalog)
    if policy is None:
        return Gated(report, catalog)
    return Gated(policy.apply(report), catalog, policy.fail_on, policy.outcomes(report))


def import_while_probing(*modules: str) -> None:
    """Names what the caller will need for the answer, which a check can then load as it waits."""
    _FOR_THE_CALLER.extend(modules)


def _load_for_judging(catalog: Catalog, outline: Snapshot) -> object:
    """The rules and their usual tables, which can load while the probes' children work."""
    while _FOR_THE_CALLER:
        importlib.import_module(_FOR_THE_CALLER.pop())
    return rules_for(outline), outline.packages and (catalog.cuda_releases, catalog.cudnn_releases)


def shareable(source: Source, compat: Path | None) -> Snapshot:
    """The machine in `source`, less what identifies it."""
    from gpudoctor.snapshot.privacy import redact_saved

    return redact_saved(obtain(open_catalog(compat), source))
