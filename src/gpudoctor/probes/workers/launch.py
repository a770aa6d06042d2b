"""Starts workers. It is imported before anything else, so that `cuInit` runs while the rest loads."""

import contextlib
import os
import sys

from gpudoctor.children import Child

_BOOT = """\
import sys
sys.path += sys.argv[2].split({separator!r})
from gpudoctor.probes.workers import channel
channel.die_with_parent()
try:
    __import__("gpudoctor.probes.workers." + sys.argv[1], fromlist=["work"]).work(*sys.argv[3:])
except AttributeError as error:
    channel.send(unsupported=str(error))
channel.finish()
""".format(separator=os.pathsep)  # noqa: UP032
_SIGNS_OF_NVIDIA = ("/proc/driver/nvidia/version", "/dev/nvidiactl", "/dev/dxg")

_started_early: dict[str, Child] = {}


def head_start() -> None:
    if sys.platform == "win32" or any(map(os.path.exists, _SIGNS_OF_NVIDIA)):
        with contextlib.suppress(OSError):  # the probe tries again, and reports it
            for name in ("cuda", "nvml"):
                _started_early[name] = launch(name)


def launch(name: str, *arguments: str) -> Child:
    """With -I and -S, nothing from the current folder, a .pth file or a sitecustomize runs."""
    if name in _started_early:
        return _started_early.pop(name)
    ours = __file__.rpartition(f"{os.sep}gpudoctor{os.sep}")[0]
    folders = [ours, *(folder for folder in sys.path[1:] if os.path.isabs(folder))]
    command = [sys.executable, "-I", "-S", "-B", "-c", _BOOT, name, os.pathsep.join(folders), *arguments]
    return Child(command, env={**os.environ, "CUDA_CACHE_DISABLE": "1"})  # or CUDA creates ~/.nv
