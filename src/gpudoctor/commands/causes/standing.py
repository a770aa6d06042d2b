"""Why a cause that was not found on a machine is not ruled out either."""

from gpudoctor.catalog import Catalog
from gpudoctor.commands.causes.ranking import can_arise
from gpudoctor.facts.coverage import doubt_about_build, doubt_about_jit
from gpudoctor.readers.log import Log
from gpudoctor.readers.log_facts import last_package
from gpudoctor.rules.registry import Rule, rule_of
from gpudoctor.rules.traits import Layer, Rung, Stops
from gpudoctor.snapshot import Snapshot


def doubt_about_cause(id: str, snapshot: Snapshot, log: Log, catalog: Catalog) -> str:
    """The reason, or nothing where the snapshot rules the cause out."""
    rule = rule_of(id)
    if not can_arise(id, snapshot, catalog):
        return ""
    if rule.check is None:
        return "it shows only while the program runs"
    if any(gap.failed for gap in snapshot.gaps):
        return "the check is incomplete"
    if rule.marks == "Frameworks" and rule.layer is Layer.BUILD:
        return _about_gpus(snapshot) or _about_packages(snapshot, log) or _about_builds(snapshot)
    if snapshot.source != "probes":
        return "only a check on the machine can tell"
    if rule.marks in ("Frameworks", "Libraries"):
        return _about_packages(snapshot, log)
    if rule.breaks and rule.breaks < Rung.START:
        return ""
    if rule.stops & Stops.JIT:
        return _about_gpus(snapshot) or doubt_about_jit(snapshot)
    return _about_gpus(snapshot) or _about_rest(rule)


def _about_gpus(snapshot: Snapshot) -> str:
    return "" if snapshot.gpus else "no GPU is in sight"


def _about_packages(snapshot: Snapshot, log: Log) -> str:
    if not snapshot.builds:
        return "the environment that was checked has no GPU package"
    package = last_package(log.excerpt)
    is_read = any(build.name.replace("-", "_").startswith(package) for build in snapshot.builds)
    return "" if is_read else f"the files of {package} were not read"


def _about_builds(snapshot: Snapshot) -> str:
    if not snapshot.nvidia.cuda and snapshot.gpus_of("nvidia"):
        return "the driver is not known"
    doubts = (doubt_about_build(snapshot, build) for build in snapshot.frameworks if build.backend != "cpu")
    return next(filter(None, doubts), "")


def _about_rest(rule: Rule) -> str:
    if rule.reads:
        return "it is not so now, but may have been then"
    return "the program may have had other variables or limits" if rule.layer is Layer.RUNTIME else ""
