"""Installed distributions, from dist-info, egg-info and conda-meta."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, cast

from gpudoctor.probes import disk
from gpudoctor.snapshot.defects import Owner
from gpudoctor.snapshot.environment import Installer, package_name

_INFO = re.compile(r"([A-Za-z0-9][\w.]*)(?:-([^-]+))?(?:-py[\d.]+(?:-.+)?)?\.(?:dist-info|egg-info)")
_PIN = re.compile(r"\nRequires-Dist: *([\w.-]+)(?![\w.-]|.*extra ==)([^;@\n]*?[<>=!~].*)")
_HEAD_BYTES = 1 << 13


class Entry(NamedTuple):
    digest: str  # "sha256=..."; empty where the record has none
    size: int | None


class DistInfo:
    """Reads each of its files only when asked."""

    def __init__(self, name: str, stated: str | None, site: str, info: str):
        self.name, self.site, self.info, self.stated_version = name, site, info, stated

    @functools.cached_property
    def _head(self) -> str:
        text = disk.text(f"{self.info}/METADATA", _HEAD_BYTES)
        if len(text) > _HEAD_BYTES // 4 and "\n\n" not in text:  # many extras, or a licence in a header
            text = disk.text(f"{self.info}/METADATA")
        text = text or disk.text(self.info if os.path.isfile(self.info) else f"{self.info}/PKG-INFO")
        return text.partition("\n\n")[0]

    @functools.cached_property
    def version(self) -> str:
        if self.stated_version and self.info.endswith(".dist-info"):
            return self.stated_version
        written = re.search(r"(?m)^Version: *(\S+)", self._head)
        return written[1] if written else self.stated_version or "0"

    @functools.cached_property
    def requires(self) -> list[tuple[str, str]]:
        """Each Requires-Dist line, as its normalised name and the rest."""
        lines = re.findall(r"\nRequires-Dist: *([\w.-]+)(.*)", self._head)
        return [(package_name(name), rest) for name, rest in lines]

    @property
    def always_requires(self) -> list[str]:
        """The names of those that belong to no extra."""
        return [name for name, rest in self.requires if "extra ==" not in rest]

    @property
    def pins(self) -> list[tuple[str, str]]:
        """The lines that limit a version and belong to no extra. It is quicker, as most do not."""
        return [(package_name(name), rest) for name, rest in _PIN.findall(self._head)]

    @functools.cached_property
    def installer(self) -> Installer | None:
        """None where no tool signed its work, as Debian's and old conda packages do not."""
        tool = disk.text(f"{self.info}/INSTALLER").strip().lower()
        if tool in ("", "pip", "uv", "conda"):
            return cast(Installer, tool) or None
        return "system" if tool in ("rpm", "debian", "dpkg", "nix") else "pip"  # Poetry, PDM and the like

    @property
    def record_owner(self) -> Owner | None:
        """None unless its files can be held to its record: other installers move them afterwards."""
        return Owner(self.name, self.version, self.installer) if self.installer in ("pip", "uv") else None

    @functools.cached_property
    def record(self) -> str:
        return disk.text(f"{self.info}/RECORD")

    @functools.cached_property
    def entries(self) -> dict[str, Entry]:
        """Its files, relative to the site."""
        rows = (line.rsplit(",", 2) for line in self.record.splitlines() if line.count(",") >= 2)
        return {path.strip('"'): Entry(digest, disk.integer(size)) for path, digest, size in rows}

    @functools.cached_property
    def source_folder(self) -> str | None:
        """The checkout behind an editable install."""
        if self.info.endswith(".egg-info"):  # `setup.py develop` leaves it in the checkout
            return self.site if os.path.isfile(f"{self.site}/setup.py") else None
        origin = disk.json_object(f"{self.info}/direct_url.json")
        url, details = origin.get("url"), origin.get("dir_info")
        if not (isinstance(url, str) and isinstance(details, dict) and details.get("editable")):
            return None
        from urllib.parse import unquote

        return re.sub(r"^file://(/(?=[A-Za-z]:))?", "", unquote(url))


class CondaRecord(NamedTuple):
    name: str
    version: str
    build: str


def distributions_in(site: str, wanted: Callable[[str], object] | None = None) -> Iterator[DistInfo]:
    """All, or those whose normalised name is `wanted`. The others cost no file access."""
    for entry in disk.names(site):
        if not entry.endswith("-info"):
            continue
        if wanted and not wanted(entry.partition("-")[0].lower().replace("_", "-").split(".")[0]):
            continue
        if (match := _INFO.fullmatch(entry)) and _is_whole(info := f"{site}/{entry}"):
            yield DistInfo(package_name(match[1]), match[2], site, info)


def first_on(sites: Iterable[str]) -> list[DistInfo]:
    """Of each name, the distribution that comes first on this import path."""
    first: dict[str, DistInfo] = {}
    for site in sites:
        for distribution in distributions_in(site):
            first.setdefault(distribution.name, distribution)
    return list(first.values())


def conda_records(prefix: str, wanted: Callable[[str], object]) -> Iterator[CondaRecord]:
    for entry in disk.names(f"{prefix}/conda-meta"):
        parts = entry.removesuffix(".json").rsplit("-", 2)
        if entry.endswith(".json") and len(parts) == 3 and wanted(parts[0]):
            yield CondaRecord(parts[0], parts[1], parts[2])


def _is_whole(info: str) -> bool:
    """An upgrade can leave the old folder behind without its metadata, and pip then ignores it."""
    try:
        return info.endswith(".egg-info") or disk.is_file(f"{info}/METADATA")
    except OSError:
        return True  # and whoever reads it reports that
