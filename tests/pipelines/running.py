"""Runs the command line in this process."""

import contextlib
import io
import json
from typing import NamedTuple

from gpudoctor.cli import app


class Done(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = app.run([str(argument) for argument in arguments])
    return Done(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def run_json(*arguments):
    done = run(*arguments, "--json")
    assert done.status in (0, 1), done.err
    return done.status, json.loads(done.out)


def refusal(*arguments):
    """The one line with which the command refuses its input."""
    done = run(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1), done
    return done.err
