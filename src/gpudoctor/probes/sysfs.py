"""Small files of sysfs, procfs and /etc. Any of them may be missing, empty or refuse to be read."""

import os
import stat

_LIMIT = 1 << 22


def read_bytes(path: str, limit: int = _LIMIT) -> bytes | None:
    try:
        # Without O_NONBLOCK, a named pipe in the file's place would hang the open.
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:
            return file.read(limit) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    except (OSError, ValueError):
        return None


def read(path: str, limit: int = _LIMIT) -> str | None:
    data = read_bytes(path, limit)
    return None if data is None else data.decode(errors="replace").strip()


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
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def link_name(path: str) -> str:
    """The last part of a link's target; empty where there is no link."""
    try:
        return os.path.basename(os.readlink(path))
    except OSError:
        return ""


def mib(size: int | None) -> int | None:
    return None if size is None else size >> 20
