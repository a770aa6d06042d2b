"""Makes the calls in order, and answers each with a line on standard output."""

from __future__ import annotations

import importlib
import json
import os
import select
import signal
import sys
import threading
from typing import Any

from .outcomes import Ended

MARK = "gpudoctor-answer "  # tells an answer from whatever a sitecustomize printed before we started
LONGEST_DETAIL = 8000


def serve(calls: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if sys.platform != "win32":
        threading.Thread(target=_end_with_parent, args=(answers.fileno(),), daemon=True).start()
    for function, arguments in json.loads(calls):
        answer = _attempt(function, arguments)
        sys.stdout.flush()
        sys.stderr.flush()
        print(f"\n{MARK}{json.dumps(answer)}", file=answers, flush=True)
        if answer["outcome"] not in ("passed", "skipped"):
            break  # most GPU errors spoil every later call of the process
    os._exit(0)  # frameworks are slow to shut down, and some crash at it


def _end_with_parent(pipe: int) -> None:
    """A killed parent cannot stop us, or a compiler that we started. But its end of the pipe closes."""
    watch = select.poll()
    watch.register(pipe, 0)
    watch.poll()
    os.killpg(0, signal.SIGKILL)


def _attempt(function: str, arguments: dict[str, Any]) -> dict[str, Any]:
    module, _, name = function.rpartition(".")
    try:
        facts = getattr(importlib.import_module(f".{module}", __package__), name)(**arguments)
    except Ended as end:
        outcome, detail = end.outcome, str(end)
    except Exception as error:
        outcome, detail = "failed", f"{type(error).__name__}: {str(error).strip()}"
    else:
        return {"outcome": "passed", **(facts or {})}
    return {"outcome": outcome, "detail": detail[:LONGEST_DETAIL].encode(errors="backslashreplace").decode()}
