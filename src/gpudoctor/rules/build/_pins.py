"""What one package's metadata asks of another."""

import re
from collections.abc import Iterator

from gpudoctor.snapshot import Package, Snapshot
from gpudoctor.versions import numbers

_REQUIREMENT = re.compile(r"([\w.-]+)(?:\[.*\])?(.*)")
_PLAIN_CLAUSE = re.compile(r"(==|>=|<=|<|~=)(\d+(?:\.\d+){0,3})")
_LOCAL = re.compile(r"\+[^,]*")


def active_package(snapshot: Snapshot, name: str) -> Package | None:
    """By its own name or by the import that it provides."""
    packages = snapshot.environment.packages if snapshot.environment else ()
    names = (name, name.replace("-", "_"))
    return next((p for p in packages if p.active and (p.name == name or p.provides in names)), None)


def requirements(package: Package | None) -> Iterator[tuple[str, str]]:
    """The name and the specifier of each."""
    for line in package.requires if package else ():
        if match := _REQUIREMENT.fullmatch(line.replace(" ", "")):
            yield match[1], match[2].strip("()")


def specifier_for(package: Package | None, name: str) -> str:
    return ",".join(text for other, text in requirements(package) if other == name and text)


def admits(specifier: str, version: str) -> bool:
    """Local parts are left out, since backends are compared on their own. What cannot be read is admitted."""
    specifier, version = _LOCAL.sub("", specifier), _LOCAL.sub("", version)
    if not specifier or _plainly_admits(specifier, version):
        return True
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import InvalidVersion, Version

    try:
        # A vendor's 2.5.0a0 or a nightly stands in for the release that it leads to.
        parsed, wanted = Version(version), SpecifierSet(specifier)
        return any(wanted.contains(each, prereleases=True) for each in (str(parsed), parsed.base_version))
    except (InvalidSpecifier, InvalidVersion):
        return True


def same_series(specifier: str, version: str) -> bool:
    """Whether only the patch number keeps `version` from a pin."""
    pinned = re.search(r"(?:==|~=|>=)(\d[\d.]*)", specifier)
    return bool(pinned) and numbers(pinned[1] if pinned else None, 2) == numbers(version, 2)


def _plainly_admits(specifier: str, version: str) -> bool:
    """Spares a healthy environment the import of `packaging`, which takes longer than all the rules."""
    clauses = [_PLAIN_CLAUSE.fullmatch(clause) for clause in specifier.split(",")]
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version) or not all(clauses):
        return False
    have = numbers(version, 4)
    for operator, text in (clause.groups() for clause in clauses if clause):
        want = numbers(text, 4)
        if not {"==": have == want, "~=": have == want, ">=": have >= want, "<=": have <= want}.get(
            operator, have < want
        ):
            return False
    return True
