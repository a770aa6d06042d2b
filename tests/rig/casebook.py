"""Finds, reads and lints case files."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from tests.rig.case import NVIDIA, Case

CASES = Path(__file__).resolve().parent.parent / "cases"
SNAPSHOTS = CASES / "snapshots"


class CaseError(Exception):
    """The file is not a valid case."""


def files(paths: Iterable[Path] = ()) -> list[Path]:
    """The case files in these files, folders or names of cases; by default, all."""
    found = []
    for path in list(paths) or [CASES]:
        if path.is_dir():
            matches = sorted(path.rglob("*.toml"))
        else:
            matches = [path] if path.is_file() else list(CASES.glob(f"*/{path.name}.toml"))
        if not matches:
            raise CaseError(f"{path}: no such case")
        found += matches
    return found


def table(path: Path) -> dict:
    """The file as written, before any default. An altered case comes as JSON."""
    decode = msgspec.json.decode if path.suffix == ".json" else msgspec.toml.decode
    try:
        return decode(path.read_bytes())
    except msgspec.DecodeError as error:
        raise CaseError(f"{path}: {error}") from None


def altered(original: dict, changes: dict) -> dict:
    """Tables merge, None removes a key, and any other value (a list too) replaces the old one."""
    result = dict(original)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = altered(result.get(key, {}), value) if isinstance(value, dict) else value
    return result


def load(path: Path) -> Case:
    try:
        return msgspec.convert(table(path), Case)
    except msgspec.ValidationError as error:
        raise CaseError(f"{path}: {error}") from None


def lint(path: Path, known_ids: Collection[str]) -> list[str]:
    """Everything that is wrong with a case file."""
    try:
        case = load(path)
    except CaseError as error:
        return [str(error)]
    expect = case.expect
    named = filter(None, [expect.cause, *expect.notes, *expect.never, *expect.absent])
    problems = [f"expect: no rule has the id {each}" for each in named if each not in known_ids]
    for pattern in expect.fix:
        try:
            re.compile(pattern)
        except re.error as error:
            problems.append(f"expect.fix: {pattern!r}: {error}")
    problems += [message for message, broken in _contradictions(case).items() if broken]
    return [f"{path}: {problem}" for problem in problems]


def _contradictions(case: Case) -> dict[str, object]:
    expect, gpus, toolkits = case.expect, case.gpu, case.toolkit
    return {
        "expect.cause: leave it out when status is ok": expect.status == "ok" and expect.cause,
        "expect.fix: needs a cause": expect.fix and not expect.cause,
        "expect.never: holds the cause": expect.cause in expect.never,
        "expect.absent: holds the cause or a note": {expect.cause, *expect.notes} & {*expect.absent},
        "toolkit: more than one is the default": sum(each.default for each in toolkits) > 1,
        "toolkit: two share a path": len({each.path for each in toolkits}) < len(toolkits),
        "toolkit.compat_ldconfig: needs compat": any(t.compat_ldconfig and not t.compat for t in toolkits),
        "package: has both cuda and rocm": any(each.cuda and each.rocm for each in case.package),
        "gpu.arch: does not fit the vendor": any((gpu.vendor == NVIDIA) != bool(gpu.sm) for gpu in gpus),
        "gpu.nvlinks_down: exceeds nvlinks": any(gpu.nvlinks_down > gpu.nvlinks for gpu in gpus),
        "gpu.link.thunderbolt: only for NVIDIA": any(g.link.thunderbolt and g.vendor != NVIDIA for g in gpus),
    }
