"""Reads the Python environment in a second process, since threads would share one processor.

The entry point forks it, and it loads its modules while the parent loads its own. It only reads files.
Where there is none, or it fails, the caller reads the environment itself, and so meets the same failure.
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING

import msgspec

from gpudoctor.catalog import Catalog
from gpudoctor.children import Child, Forked
from gpudoctor.probes.workers.head_start import fork
from gpudoctor.probes.workers.wire import end_with_parent
from gpudoctor.snapshot import Environment, Gap

if TYPE_CHECKING:
    from gpudoctor.probes.python.layout import Layout

Reading = tuple[Environment, tuple[Gap, ...]]

# What reading would otherwise import only once it has met a framework.
_LOADED_AHEAD = (
    "gpudoctor.pins",
    "gpudoctor.probes.platforms.linux",
    "gpudoctor.probes.python.defects",
    "gpudoctor.probes.python.frameworks.generic",
    "gpudoctor.probes.python.frameworks.torch",
)


class SecondReader:
    """It answers once."""

    def __init__(self) -> None:
        # We keep its end open too, or asking a reader that has died would raise SIGPIPE.
        its_input, self._requests = os.pipe()
        self._child = Child(Forked(*fork(self._serve, its_input)))

    def ask(self, catalog: Catalog, layout: "Layout", deadline: float) -> None:
        try:
            with open(self._requests, "wb") as pipe:
                pipe.write(msgspec.msgpack.encode((catalog.overlay, layout, deadline)))
        except (OSError, UnicodeError):  # a path that is no UTF-8; it then gives no answer
            return

    def answer(self) -> Reading | None:
        """It waits for as long as the reading takes, so the caller sets the limit."""
        decoder = msgspec.msgpack.Decoder(Reading)  # it takes a while to make
        self._child.wait_for_end()
        try:
            return decoder.decode(self._child.stdout)
        except msgspec.MsgspecError:
            return None

    def _serve(self) -> None:
        os.close(self._requests)
        end_with_parent(1)
        from gpudoctor.probes.python.builds import read_environment
        from gpudoctor.probes.python.layout import Layout

        for module in _LOADED_AHEAD:
            importlib.import_module(module)
        decoder = msgspec.msgpack.Decoder(tuple[str | None, Layout, float])
        with open(0, "rb") as requests:
            overlay, layout, deadline = decoder.decode(requests.read())
        reading = read_environment(Catalog(overlay), layout, os.environ, deadline, False, None)
        with open(1, "wb") as answers:
            answers.write(msgspec.msgpack.encode(reading))
        os.close(2)  # ending takes a while, and the parent need not wait for it


_started: list[SecondReader] = []


def start_second_reader() -> None:
    """Call it while this process still has one thread."""
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1:
        try:
            _started.append(SecondReader())
        except (OSError, RuntimeError):  # at the limit of files, processes or threads
            return


def take_second_reader() -> SecondReader | None:
    return _started.pop() if _started else None
