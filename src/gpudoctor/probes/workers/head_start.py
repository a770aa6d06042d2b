"""Starts `cuInit`, the slowest step of a check, before the rest of gpudoctor has even been imported.

A fork, while this process is still bare and has one thread, saves the 35 ms that importing `subprocess`
and starting a second interpreter would put in front of it.
"""

import os
import sys

TYPE_CHECKING = False  # importing typing or collections would delay the fork
if TYPE_CHECKING:
    from collections.abc import Callable

_SIGNS_OF_NVIDIA = ("/proc/driver/nvidia/version", "/dev/nvidiactl", "/dev/dxg")

# Each worker's process id, and the pipes from its standard output and error.
forked: dict[str, tuple[int, int, int]] = {}


def head_start() -> None:
    if sys.platform == "linux" and any(map(os.path.exists, _SIGNS_OF_NVIDIA)):
        try:
            for name in ("cuda", "nvml"):
                forked[name] = _fork_worker(name)
        except OSError:
            return  # the probe tries again, and reports it


def _fork_worker(name: str) -> tuple[int, int, int]:
    def work() -> None:
        from gpudoctor.probes.workers.abi import LINUX_CUDA_LIBRARY
        from gpudoctor.probes.workers.serve import serve

        serve(name, LINUX_CUDA_LIBRARY)

    return fork(work)


def fork(work: "Callable[[], None]", stdin: int | None = None) -> tuple[int, int, int]:
    """Does the work in a session of its own. Gives the process id, and the pipes from its two outputs."""
    (out, to_out), (err, to_err) = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.setsid()
            stdin = os.open(os.devnull, os.O_RDONLY) if stdin is None else stdin
            for source, target in ((to_out, 1), (to_err, 2), (stdin, 0)):
                os.dup2(source, target)
                if source > 2:
                    os.close(source)
            for parents_end in (out, *(pipe for _, pipe, _ in forked.values())):
                os.close(parents_end)  # a worker learns of our death when the last of these closes
            work()
        finally:
            os._exit(1)
    os.close(to_out)
    os.close(to_err)
    return pid, out, err
