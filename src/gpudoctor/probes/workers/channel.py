"""A worker's side of the pipe. It imports next to nothing, as a worker's start is on the critical path."""

import ctypes
import os
import sys

MARK = "gpudoctor-fact "

_PR_SET_PDEATHSIG, _SIGKILL = 1, 9


def send(**facts: object) -> None:
    """One line, at once: what was sent survives a later crash. The mark sets it apart from vendor chatter."""
    os.write(1, f"\n{MARK}{facts!a}\n".encode())


def serve(name: str, *arguments: str) -> None:
    """Runs the worker of that name, and ends the process."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, _SIGKILL)
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # or CUDA creates ~/.nv
    worker = __import__(f"gpudoctor.probes.workers.{name}", fromlist=["work"])
    try:
        worker.work(*arguments)
    except AttributeError as error:  # ctypes' word for a call that the library does not export
        send(unsupported=str(error))
    send(done=True)
    os._exit(0)  # vendor libraries can hang in their exit handlers


def load(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        send(absent=str(error))
        return None
