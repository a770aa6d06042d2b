"""Turns every failure of a command into one line and an exit status."""

import errno
import os
from collections.abc import Callable

from gpudoctor.cli.output import complain, prepare_streams
from gpudoctor.errors import InputError

BAD_INPUT, OWN_FAULT = 2, 3


def status_of(command: Callable[[], object]) -> int:
    prepare_streams()
    try:
        command()
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else 0
    except InputError as error:
        return _complain(str(error), BAD_INPUT)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _complain(f"cannot write the output: {error.strerror}", BAD_INPUT)
        if isinstance(error, BrokenPipeError):  # where there is no SIGPIPE; typer gives the same status
            return 1
        if isinstance(error, FileNotFoundError) and _folder_is_gone():
            return _complain("the current folder has been deleted; change to another", BAD_INPUT)
        if os.environ.get("GPUDOCTOR_TRACEBACK"):
            raise
        hint = "please report it, with the output of GPUDOCTOR_TRACEBACK=1"
        return _complain(f"internal error ({type(error).__name__}: {error}); {hint}", OWN_FAULT)
    return 0


def _folder_is_gone() -> bool:
    try:
        os.getcwd()
    except FileNotFoundError:
        return True
    return False


def _complain(message: str, status: int) -> int:
    complain(message)
    return status
