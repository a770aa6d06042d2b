"""The one way to open a file. A stray pipe cannot hang it, and what cannot be read is never absent."""

import errno
import os
import stat
from typing import BinaryIO

from gpudoctor.errors import InputError

_ABSENT = (errno.ENOENT, errno.ENOTDIR)
_WITHOUT_WAITING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_BLOCK = 1 << 16


def is_absent(error: OSError) -> bool:
    """Whether the error says that nothing is there. After any other, what is there is unknown."""
    return error.errno in _ABSENT


def open_regular(path: str) -> BinaryIO:
    """Opens a regular file for reading. Raises OSError for anything else."""
    return open(_checked(path), "rb", opener=lambda *_: _descriptor_and_size(path)[0])


def open_named(path: str) -> BinaryIO:
    """Opens what the user named. That may be a pipe, such as `<(command)`, and is then waited for."""
    return open(_checked(path), "rb")


def read_start(path: str, limit: int) -> bytes:
    """At most `limit` bytes of a regular file. Raises OSError."""
    descriptor, size = _descriptor_and_size(path)  # a file object would double the time of a small read
    try:
        # A read allocates all that it asks for. A file of procfs holds more than the size that it states.
        parts = [os.read(descriptor, min(limit, size + 1 if size else _BLOCK))]
        if len(parts[0]) == size:  # it had no byte more
            return parts[0]
        while parts[-1] and (limit := limit - len(parts[-1])):
            parts.append(os.read(descriptor, min(limit, _BLOCK)))
        return b"".join(filter(None, parts))
    finally:
        os.close(descriptor)


def cannot_read(name: str, error: OSError) -> InputError:
    """The error for a file that the user named."""
    return InputError(f"cannot read {name}: {error.strerror or error}")


def _checked(path: str) -> str:
    if "\0" in path:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return path


def _descriptor_and_size(path: str) -> tuple[int, int]:
    descriptor = os.open(_checked(path), _WITHOUT_WAITING)
    try:
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file", path)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor, status.st_size
