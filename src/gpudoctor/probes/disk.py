"""The machine's files and folders.

What is absent is empty. For what is there but cannot be read, `text`, `names` and their kin raise OSError,
which `gap_if_unreadable` records. The `read` functions and `entries` never raise: they are for sysfs and
procfs, where a refusal is ordinary.
"""

import codecs
import contextlib
import os
import re
import stat
from collections.abc import Iterator
from typing import Any

import msgspec

from gpudoctor.files import read_start
from gpudoctor.probes.text import as_text
from gpudoctor.snapshot import Gap

_LIMIT = 16 << 20  # torch's RECORD is 1.5 MB
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
ABSENT = (FileNotFoundError, NotADirectoryError)


@contextlib.contextmanager
def gap_if_unreadable(what: str, gaps: list[Gap]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        gaps.append(Gap(what, f"cannot read {error.filename or 'a file'}: {error.strerror}", failed=True))


def text(path: str, limit: int = _LIMIT) -> str:
    try:
        whole = as_text(read_start(path, limit))
    except ABSENT:
        return ""
    return whole.replace("\r\n", "\n") if "\r" in whole else whole  # one character is found far sooner


def marked_text(path: str) -> str:
    """For the files of programs that heed a byte order mark, as dockerd and YAML's parsers do."""
    try:
        data = read_start(path, _LIMIT)
    except ABSENT:
        return ""
    return data.decode("utf-16" if data.startswith(UTF16_MARKS) else "utf-8-sig", errors="replace")


def is_file(path: str) -> bool:
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except (*ABSENT, ValueError):
        return False


def is_gone(path: str) -> bool:
    """Whether it is known that nothing is there. What cannot be looked at is not."""
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        return isinstance(error, ABSENT)
    return False


def names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (*ABSENT, ValueError):
        return []


def matching(folder: str, pattern: str) -> list[str]:
    """The paths in `folder` whose whole name matches the regular expression."""
    return [f"{folder}/{name}" for name in names(folder) if re.fullmatch(pattern, name)]


def json_object(path: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text(path), type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError):
        return {}


def read_bytes(path: str, limit: int = _LIMIT) -> bytes | None:
    try:
        return read_start(path, limit)
    except OSError:
        return None


def read(path: str, limit: int = _LIMIT) -> str | None:
    data = read_bytes(path, limit)
    return None if data is None else as_text(data).strip()


def integer(text: str | None, base: int = 10) -> int | None:
    try:
        return int(text or "", base)
    except ValueError:
        return None


def read_int(path: str, base: int = 10) -> int | None:
    return integer(read(path), base)


def read_counts(path: str) -> dict[str, int]:
    """Lines of a name and a number, such as `simd_count 416`, `Bad TLP 0` or `ue: 2`."""
    pairs = (line.rpartition(" ") for line in (read(path) or "").splitlines())
    return {name.strip(" :"): count for name, _, text in pairs if (count := integer(text)) is not None}


def entries(folder: str) -> list[str]:
    try:
        return names(folder)
    except OSError:
        return []


def link_name(path: str) -> str:
    """The last part of a link's target; empty where there is no link."""
    try:
        return os.path.basename(os.readlink(path))
    except OSError:
        return ""


def mib(size: int | None) -> int | None:
    return None if size is None else size >> 20


def table_at(table: object, *keys: str) -> dict[str, Any]:
    """A table nested in parsed JSON or TOML. Nobody has validated that, so any other value is empty."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}
