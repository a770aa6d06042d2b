"""What differs between two snapshots. It walks the records, so a new fact is compared with no change here."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from gpudoctor.fleet.readings import steady
from gpudoctor.snapshot import Gpu, Snapshot

Path = tuple[str, ...]

# The fields that identify a record within its list; the first that it has is used.
_IDENTITIES = ("root", "soname", "name", "what", "path", "kernel", "family")
_MAJOR = re.compile(
    r"gpus(/[^/]+(/(name|arch|kernel_driver|memory_mib|mig_instances|partition_mode|link/(gen|width)|health/.*))?)?"
    r"|host/(system|machine|distro|distro_version|kernel|glibc|wsl|container|jetson|enforces_signatures)"
    r"|variables/.*"
    r"|nvidia/(version|cuda|module|module/(version|flavor)|cuda_start/outcome|fabric_manager/(version|running))"
    r"|amd/(version|module_loaded|kfd)"
    r"|(nvidia|amd)/nodes/[^/]+/state"
    r"|(toolkits|compilers)/[^/]+(/(version|chosen_by|default))?"
    r"|environment(/(version|prefix|packages/[^/]+(/(version|active))?|builds/[^/]+/(version|backend|runtime)))?"
    r"|(environment/builds/[^/]+/)?libraries/[^/]+/copies/loaded(/(path|version))?"
)


class Change(msgspec.Struct, frozen=True):
    path: Path  # into the snapshot; a member of a list goes by its name
    before: str | None  # None: absent or unknown
    after: str | None
    major: bool  # False: a detail, which the text shows with -v


def changes(before: Snapshot, after: Snapshot) -> tuple[Change, ...]:
    """Passing readings, such as temperature and an idle link's speed, are no change."""
    # A paste knows little, and what it leaves out has not changed.
    only_shared = before.source != "probes" or after.source != "probes"
    found = [
        Change(path, old, new, bool(_MAJOR.fullmatch("/".join(part.replace("/", "|") for part in path))))
        for path, old, new in _walk((), steady(before), steady(after), only_shared)
    ]
    versions = {(each.before, each.after) for each in found if each.path[:2] == ("environment", "builds")}
    return tuple(
        each for each in found if each.path[:2] != ("environment", "packages") or _is_news(each, versions)
    )


def _is_news(package: Change, build_versions: set[tuple[str | None, str | None]]) -> bool:
    return package.path[-1] != "version" or (package.before, package.after) not in build_versions


def _walk(path: Path, old: Any, new: Any, only_shared: bool) -> Iterator[tuple[Path, str | None, str | None]]:
    if old == new or (only_shared and (old is None or new is None)):
        return
    if parts := _parts(path, old, new):
        olds, news = parts
        for key in olds | news:
            if only_shared and path == ("gpus",) and (key in olds) != (key in news):
                yield (*path, key), _text(olds.get(key)), _text(news.get(key))
            else:
                yield from _walk((*path, key), olds.get(key), news.get(key), only_shared)
    elif _text(old) != _text(new):
        yield path, _text(old), _text(new)


def _parts(path: Path, old: Any, new: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Both sides by the names of their parts, if they have parts."""
    if isinstance(old, msgspec.Struct) and isinstance(new, msgspec.Struct):
        return msgspec.structs.asdict(old), msgspec.structs.asdict(new)
    if isinstance(old, dict) or isinstance(new, dict):
        return old or {}, new or {}
    members = [each for side in (old, new) if isinstance(side, tuple) for each in side]
    if not members or not isinstance(members[0], msgspec.Struct):
        return None
    if path == ("gpus",):
        return _paired_gpus(old or (), new or ())
    if path[-1] == "copies":
        return _by_load_order(old), _by_load_order(new)
    return _by_identity(old or ()), _by_identity(new or ())


def _paired_gpus(old: tuple[Gpu, ...], new: tuple[Gpu, ...]) -> tuple[dict[str, Gpu], dict[str, Gpu]]:
    """By address on one machine, so that a lost card shifts no other; by position on two machines."""
    olds, news = ({gpu.address or "": gpu for gpu in side} for side in (old, new))
    addressed = "" not in olds | news and (len(olds), len(news)) == (len(old), len(new))
    if addressed and (olds.keys() <= news.keys() or news.keys() <= olds.keys()):
        return olds, news
    return {str(n): gpu for n, gpu in enumerate(old)}, {str(n): gpu for n, gpu in enumerate(new)}


def _by_load_order(copies: tuple[Any, ...]) -> dict[str, Any]:
    return ({"loaded": copies[0]} if copies else {}) | _by_identity(copies[1:])


def _by_identity(records: tuple[Any, ...]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for number, record in enumerate(records):
        name = _identity(record) or str(number)
        named[f"{name} ({number})" if name in named else name] = record
    return named


def _identity(record: Any) -> str | None:
    return next(filter(None, (getattr(record, field, None) for field in _IDENTITIES)), None)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, msgspec.Struct):
        summaries = (getattr(value, field, None) for field in ("version", "label", "outcome", "state", "why"))
        return str(next(filter(None, summaries), "present"))
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
