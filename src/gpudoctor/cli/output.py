"""Where an answer goes, and the exit status that follows it."""

import contextlib
import os
import sys
from typing import NoReturn

import typer

from gpudoctor.cli.options import FailOn
from gpudoctor.errors import InputError


def emit(data: bytes, path: str | None = None) -> None:
    """Writes to standard output, or replaces a file atomically."""
    if path in (None, "-"):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    assert path is not None
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
            with open(path, "wb") as file:
                file.write(data)
        else:
            _replace(os.path.realpath(path), data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: str, data: bytes) -> None:
    # A dot file with another ending, which Prometheus and Node Feature Discovery both pass over.
    draft = os.path.join(os.path.dirname(path), f".gpudoctor-{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(draft, os.stat(path).st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def emit_json(document: object, path: str | None = None) -> None:
    from gpudoctor.snapshot.storage import encode

    emit(encode(document), path)


def exit_for(status: str, fail_on: FailOn) -> NoReturn:
    failing = {FailOn.error: ("error",), FailOn.warning: ("error", "warning"), FailOn.never: ()}[fail_on]
    raise typer.Exit(int(status in failing))
