"""Child processes that cannot hang us or outlive us."""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from io import BufferedReader
from typing import cast

OUTPUT_LIMIT = 1 << 20
# A child stuck in the kernel ignores SIGKILL. After this long it is abandoned, not awaited.
REAP_S = 0.5
_POLL_S = 0.1

_living: set["Child"] = set()
_starting = threading.RLock()  # so that `stop_all` sees a child that another thread has just started


class Forked:
    """A process that was forked earlier, with as much of `Popen` as `Child` uses."""

    def __init__(self, pid: int, stdout: int, stderr: int) -> None:
        self.pid = pid
        self.stdout, self.stderr = os.fdopen(stdout, "rb"), os.fdopen(stderr, "rb")
        self._status: int | None = None

    def poll(self) -> int | None:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # SIGCHLD is ignored, so the kernel has reaped it
                pid, status = self.pid, 0
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)


class Child:
    """Starts at once, in a process group of its own. Raises OSError if it cannot."""

    def __init__(
        self, command: Sequence[str] | Forked, env: Mapping[str, str] | None = None, cwd: str | None = None
    ) -> None:
        with _starting:
            self._process = command if isinstance(command, Forked) else _spawn(command, env, cwd)
            _living.add(self)
        self.stdout, self.stderr = bytearray(), bytearray()
        self._open_streams = 2
        self._changed = threading.Condition()
        for stream, buffer in ((self._process.stdout, self.stdout), (self._process.stderr, self.stderr)):
            threading.Thread(target=self._drain, args=(stream, buffer), daemon=True).start()

    def _drain(self, stream: object, buffer: bytearray) -> None:
        with cast(BufferedReader, stream) as reader:
            while chunk := os.read(reader.fileno(), 1 << 16):
                with self._changed:
                    buffer += chunk
                    del buffer[:-OUTPUT_LIMIT]
                    self._changed.notify_all()
        with self._changed:
            self._open_streams -= 1
            self._changed.notify_all()

    def wait_for(self, ready: Callable[[], bool], deadline: float) -> bool:
        """Waits for `ready()` or the end of the output. False if the monotonic `deadline` comes first."""
        with self._changed:
            return self._changed.wait_for(
                lambda: ready() or not self._open_streams, deadline - time.monotonic()
            )

    def wait_for_end(self) -> None:
        """Waits for the end of the output, with no limit."""
        with self._changed:
            self._changed.wait_for(lambda: not self._open_streams)

    def finish(self, deadline: float) -> int | None:
        """The exit status (negative for a signal), or None if it had to be killed at the deadline."""
        # It is asked in turns, since something that it started can hold its output open after it has gone.
        while (status := self._process.poll()) is None and time.monotonic() < deadline:
            if self.wait_for(lambda: False, min(deadline, time.monotonic() + _POLL_S)):
                time.sleep(0.0005)
        self.wait_for(lambda: False, min(deadline, time.monotonic() + REAP_S))
        self.kill()
        return status

    def kill(self) -> None:
        """Ends it and whatever it started, without waiting."""
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        if self._process.poll() is not None:
            _living.discard(self)


def _spawn(
    command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None
) -> "subprocess.Popen[bytes]":
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=nothing, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
    )


def describe_exit(status: int | None) -> str:
    if status is None:
        return "gave no answer in time"
    if status < 0:
        return f"crashed ({signal.strsignal(-status) or f'signal {-status}'})"
    return f"ended with status {status}"


@atexit.register
def stop_all() -> None:
    if _starting.acquire(timeout=REAP_S):
        _starting.release()
    deadline = time.monotonic() + REAP_S
    for child in list(_living):
        child.kill()
    while _living and time.monotonic() < deadline:
        time.sleep(0.001)
        _living.difference_update([child for child in list(_living) if child._process.poll() is not None])
