"""Which versions the installed packages leave open to one another."""

import re
from collections.abc import Collection, Iterator

from gpudoctor.snapshot import Package, Snapshot
from gpudoctor.snapshot.environment import Pin, package_name
from gpudoctor.versions import numbers

_REQUIREMENT = re.compile(r"([\w.-]+)(?:\[.*\])?(.*)")
_PLAIN_FLOOR = re.compile(r">=([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})")
_LOCAL = re.compile(r"\+[^,]*")


def requirements(package: Package | None) -> Iterator[tuple[str, str]]:
    """The name and the pin of each, as it is written: findings quote it, and `packaging` would reorder it."""
    if package:
        for line in package.requires:
            if match := _REQUIREMENT.fullmatch(line.replace(" ", "")):
                yield match[1], match[2].strip("()")


def admits(pin: str, version: str) -> bool:
    """Whether nothing is known against the version. Backends, the local parts, are compared elsewhere."""
    pin, version = _LOCAL.sub("", pin), _LOCAL.sub("", version)
    if _plainly_admits(pin, version):
        return True
    from gpudoctor.pins import meets

    # A vendor's 2.5.0a0 or a nightly stands in for the release that it leads to.
    release = re.sub(r"\.?[a-z].*", "", version)
    return meets(version, pin) is not False or meets(release, pin) is not False


def _plainly_admits(pin: str, version: str) -> bool:
    """Most pins of a healthy environment are met so, which spares it the import of `packaging`."""
    if pin in ("", f"=={version}", f"~={version}"):
        return True
    floor = _PLAIN_FLOOR.fullmatch(pin)
    return bool(floor and numbers(version) >= numbers(floor[1]))


def all_pins(snapshot: Snapshot) -> Iterator[Pin]:
    for package in snapshot.packages:
        for name, specifier in requirements(package) if package.active else ():
            if specifier:
                yield Pin(package.name, package.version, package_name(name), specifier)
    yield from snapshot.environment.pins if snapshot.environment else ()


def pins_on(snapshot: Snapshot, name: str, moving: Collection[str] = ()) -> list[Pin]:
    """Those of the packages that stay. A system-managed Python's stay behind, as a fix starts afresh."""
    if snapshot.environment and snapshot.environment.externally_managed:
        return []
    return [pin for pin in all_pins(snapshot) if pin.name == name and not {pin.by, pin.came_with} & {*moving}]


def refusing(pins: Collection[Pin], version: str) -> list[Pin]:
    return [pin for pin in pins if not admits(pin.specifier, version)]


def broken_between(before: Snapshot, after: Snapshot) -> list[Pin]:
    """The pins that a change breaks: those that it leaves unmet, of a package that it brings or moves."""
    old, new = (
        {each.name: each.version for each in side.packages if each.active} for side in (before, after)
    )
    moved = {name for name in new if _LOCAL.sub("", new[name]) != _LOCAL.sub("", old.get(name, ""))}
    touched = (pin for pin in all_pins(after) if pin.name in new and moved & {pin.name, pin.by})
    unmet = [pin for pin in touched if not admits(pin.specifier, new[pin.name])]
    return list(dict.fromkeys((*unmet, *_contradicted(list(all_pins(after)), moved))))


def _contradicted(pins: list[Pin], moved: set[str]) -> Iterator[Pin]:
    """Those that no release could meet together with a newcomer's. What that pins itself moves with it."""
    brought = [pin for pin in pins if pin.by in moved]
    moving = {pin.name for pin in brought}
    for new in brought:
        for old in (pin for pin in pins if pin.name == new.name and pin.by not in (new.by, *moving)):
            from gpudoctor.pins import can_be_met

            if not can_be_met(_LOCAL.sub("", f"{new.specifier},{old.specifier}")):
                yield old
