"""Where an answer goes, and the exit status that follows it."""

import contextlib
import os
import sys
from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING, NoReturn, TypeVar

from gpudoctor.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from gpudoctor.commands.inputs import Progress

_UNENCODABLE = "backslashreplace"  # as standard error does
_ENDINGS = {".json": "json", ".md": "markdown", ".xml": "junit", ".prom": "prometheus", ".html": "html"}
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_Format = TypeVar("_Format", bound=Enum)
_Report = TypeVar("_Report")


class FailOn(str, Enum):
    error = "error"
    warning = "warning"
    never = "never"


def prepare_streams() -> None:
    """Whatever is printed from now on can be, though a stream was closed or cannot hold a character."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    # Windows would redirect text in its ANSI code page, which spoils most paths that are not ASCII.
    in_code_page = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8" if in_code_page else None, errors=_UNENCODABLE)


def complain(message: str) -> None:
    line = "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)
    if sys.stderr:  # or it would go to standard output
        print(f"gpudoctor: {line}", file=sys.stderr)


def chosen_format(formats: type[_Format], flag: _Format | None, as_json: bool, output: str | None) -> _Format:
    """The one that was asked for, else the one that the output file's ending names, else text."""
    if as_json and flag not in (None, formats("json")):
        raise InputError("--json cannot go with another --format")
    implied = "json" if as_json else _ENDINGS.get(os.path.splitext(output or "")[1].lower())
    return flag or formats(implied if implied in formats.__members__ else "text")


def emit(text: str, path: str | None = None) -> None:
    """Writes UTF-8 to standard output, or replaces a file atomically."""
    data = text.encode(errors=_UNENCODABLE)
    if path is None or path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    if not os.path.basename(path):
        raise InputError(f"--output takes the name of a file, not {path!r}")
    from gpudoctor.commands.inputs import with_home

    path = with_home(path)
    try:
        if _is_stream(path):
            with open(path, "ab") as file:
                file.write(data)
        else:
            _replace(os.path.realpath(path), data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _is_stream(path: str) -> bool:
    """Such a path cannot be replaced. Behind /dev/stdout may lie a log that is being added to."""
    return path.startswith(_DESCRIPTORS) or (os.path.exists(path) and not os.path.isfile(path))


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

    emit(encode(document).decode(), path)


def emit_text(
    printer: Callable[["Console", _Report, bool], None],
    report: _Report,
    verbose: bool,
    path: str | None = None,
) -> None:
    """Prints on the terminal, or without colour to a file."""
    from gpudoctor.render.terminal import capture, console

    if path in (None, "-"):
        printer(console.make_console(), report, verbose)
    else:
        emit(capture.as_text(lambda recorder: printer(recorder, report, verbose)), path)


def progress_on_terminal(
    title: str, wanted: bool = True
) -> "contextlib.AbstractContextManager[Progress | None]":
    if not (wanted and sys.stderr.isatty()):
        return contextlib.nullcontext()
    from gpudoctor.render.terminal.progress import Bar

    return Bar(title)


def exit_for(status: str, fail_on: FailOn) -> NoReturn:
    failing = {FailOn.error: ("error",), FailOn.warning: ("error", "warning"), FailOn.never: ()}[fail_on]
    sys.exit(int(status in failing))
