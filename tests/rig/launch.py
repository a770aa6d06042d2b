"""Starts machines from outside. Each needs a process of its own, since it enters namespaces."""

import compileall
import functools
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_S = 120


class Run(NamedTuple):
    returncode: int
    stdout: str
    stderr: str
    seconds: float  # of the command alone, without the making of its machine


@functools.cache
def obstacle() -> str:
    """Why no machine can run here; empty where they can."""
    if (sys.platform, platform.machine(), platform.libc_ver()[0]) != ("linux", "x86_64", "glibc"):
        return "simulated machines need x86-64 Linux with glibc"
    if os.geteuid():
        return "simulated machines need root"
    if not shutil.which("gcc"):
        return "simulated machines need gcc"
    trial = subprocess.run(
        [sys.executable, "-m", "tests.rig.mounts"], cwd=ROOT, capture_output=True, text=True
    )
    if trial.returncode:
        raise RuntimeError(trial.stderr)
    return trial.stdout.strip()


def gpudoctor() -> str:
    """The program beside this interpreter."""
    return str(Path(sys.executable).with_name("gpudoctor"))


@functools.cache
def _compile_bytecode() -> None:
    """Nothing that a machine writes survives it, so each would compile gpudoctor again."""
    for folder in (*importlib.util.find_spec("gpudoctor").submodule_search_locations, Path(__file__).parent):
        compileall.compile_dir(folder, quiet=2)


def run(case: Path, command: Sequence[object], share: Sequence[object] = ()) -> Run:
    """Raises subprocess.TimeoutExpired after TIMEOUT_S."""
    _compile_bytecode()
    wait, started = os.pipe()
    rig = [sys.executable, "-m", "tests.rig", "run", f"--started-fd={started}"]
    rig += [*(f"--share={Path(str(path)).absolute()}" for path in share), str(case.absolute())]
    with (
        open(wait, "rb") as signal,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            [*rig, "--", *map(str, command)],
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            pass_fds=[started],
        ) as process,
    ):
        os.close(started)
        signal.read()
        start = time.monotonic()
        try:
            output = process.communicate(timeout=TIMEOUT_S)[0]
        finally:
            process.kill()
        seconds = time.monotonic() - start
        errors.seek(0)
        return Run(process.returncode, output.decode(errors="replace"), errors.read(), seconds)
