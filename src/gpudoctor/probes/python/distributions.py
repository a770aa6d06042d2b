"""Installed distributions, from dist-info, egg-info and conda-meta."""

import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from gpudoctor.probes.python import files
from gpudoctor.probes.python.requirements import Requirement, parse_requirement
from gpudoctor.snapshot.environment import Installer, package_name

_INFO = re.compile(r"([A-Za-z0-9][\w.]*)(?:-([^-]+))?(?:-py[\d.]+(?:-.+)?)?\.(?:dist-info|egg-info)")
_HEAD_BYTES = 1 << 16


class Entry(NamedTuple):
    digest: str  # "sha256=..."; empty where the record has none
    size: int | None


class Distribution:
    """Reads each of its files only when asked."""

    def __init__(self, name: str, stated: str | None, site: str, info: str):
        self.name, self.site, self.info, self._stated = name, site, info, stated

    @functools.cached_property
    def _head(self) -> str:
        text = files.text(f"{self.info}/METADATA", _HEAD_BYTES)
        if len(text) > _HEAD_BYTES // 2 and "\n\n" not in text:  # a licence or description in a header
            text = files.text(f"{self.info}/METADATA")
        text = text or files.text(f"{self.info}/PKG-INFO") or files.text(self.info)
        return text.partition("\n\n")[0]

    @functools.cached_property
    def version(self) -> str:
        if self._stated and self.info.endswith(".dist-info"):
            return self._stated
        written = re.search(r"(?m)^Version: *(\S+)", self._head)
        return written[1] if written else self._stated or "0"

    @functools.cached_property
    def requirements(self) -> tuple[Requirement, ...]:
        lines = re.findall(r"\nRequires-Dist:(.*)", self._head)
        return tuple(filter(None, map(parse_requirement, lines)))

    @functools.cached_property
    def installer(self) -> Installer | None:
        """None where no tool signed its work, as Debian's and old conda packages do not."""
        tool = files.text(f"{self.info}/INSTALLER").strip().lower()
        if tool in ("", "pip", "uv", "conda"):
            return cast(Installer, tool) or None
        return "system" if tool in ("rpm", "debian", "dpkg", "nix") else "pip"  # Poetry, PDM and the like

    @functools.cached_property
    def record(self) -> str:
        return files.text(f"{self.info}/RECORD")

    @functools.cached_property
    def entries(self) -> dict[str, Entry]:
        """Its files, relative to the site."""
        rows = (line.rsplit(",", 2) for line in self.record.splitlines() if line.count(",") >= 2)
        return {path.strip('"'): Entry(digest, _size(size)) for path, digest, size in rows}

    @functools.cached_property
    def source_folder(self) -> str | None:
        """The checkout behind an editable install."""
        if self.info.endswith(".egg-info"):  # `setup.py develop` leaves it in the checkout
            return self.site if os.path.isfile(f"{self.site}/setup.py") else None
        origin = files.json_object(f"{self.info}/direct_url.json")
        url, details = origin.get("url"), origin.get("dir_info")
        if not (isinstance(url, str) and isinstance(details, dict) and details.get("editable")):
            return None
        from urllib.parse import unquote

        return re.sub(r"^file://(/(?=[A-Za-z]:))?", "", unquote(url))


class CondaRecord(NamedTuple):
    name: str
    version: str
    build: str
    path: str


def distributions_in(site: str, wanted: re.Pattern[str] | None = None) -> Iterator[Distribution]:
    """`wanted` matches normalised names. Those that it rejects cost one match each, and no file access."""
    for entry in sorted(name for name in files.names(site) if name.endswith("-info")):
        if wanted and not wanted.fullmatch(entry.partition("-")[0].lower().replace("_", "-").split(".")[0]):
            continue
        if (match := _INFO.fullmatch(entry)) and _is_whole(info := f"{site}/{entry}"):
            yield Distribution(package_name(match[1]), match[2], site, info)


def conda_records(prefix: str, wanted: re.Pattern[str]) -> Iterator[CondaRecord]:
    for entry in sorted(files.names(f"{prefix}/conda-meta")):
        parts = entry.removesuffix(".json").rsplit("-", 2)
        if entry.endswith(".json") and len(parts) == 3 and wanted.fullmatch(parts[0]):
            yield CondaRecord(parts[0], parts[1], parts[2], f"{prefix}/conda-meta/{entry}")


def _is_whole(info: str) -> bool:
    """An upgrade can leave the old folder behind without its metadata, and pip then ignores it."""
    return info.endswith(".egg-info") or os.path.isfile(f"{info}/METADATA")


def _size(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 20 else None
