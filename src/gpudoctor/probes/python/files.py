"""Reads an environment's files as data. Whatever is absent or unreadable is empty."""

import os
import re
from typing import Any

import msgspec

_LIMIT = 16 << 20  # torch's RECORD is 1.5 MB


def text(path: str, limit: int = _LIMIT) -> str:
    try:
        if not os.path.isfile(path):  # opening a FIFO would block
            return ""
        with open(path, "rb") as file:
            data = file.read(min(limit, os.fstat(file.fileno()).st_size))
    except OSError:
        return ""
    return data.decode(errors="replace").replace("\r\n", "\n")


def names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def matching(folder: str, pattern: str) -> list[str]:
    """The paths in `folder` whose whole name matches the regular expression."""
    return [f"{folder}/{name}" for name in sorted(names(folder)) if re.fullmatch(pattern, name)]


def json_object(path: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text(path), type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError):
        return {}


def assigned(source: str, name: str) -> str | None:
    """The string literal that Python source gives `name`, as in `cuda: Optional[str] = '13.0'`."""
    for variable, value in re.findall(r"""(?m)^(\w+) *(?::[^=\n]+)?= *["']([^"'\n]+)["']""", source):
        if variable == name:
            return str(value)
    return None
