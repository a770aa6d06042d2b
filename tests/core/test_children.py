import os
import time

import pytest

from gpudoctor.children import OUTPUT_LIMIT, Child, describe_exit, stop_all


def finish(script, seconds=30):
    child = Child(["sh", "-c", script])
    return child, child.finish(time.monotonic() + seconds)


def test_status_and_both_streams():
    child, status = finish("echo out; echo err >&2; exit 3")
    assert (status, child.stdout, child.stderr) == (3, b"out\n", b"err\n")


def test_a_crash_is_named():
    assert describe_exit(finish("kill -SEGV $$")[1]).startswith("crashed (Segmentation fault")


def test_a_hang_is_killed():
    child = Child(["sh", "-c", "echo $$; exec sleep 600"])
    assert child.wait_for(lambda: b"\n" in child.stdout, time.monotonic() + 30)
    assert child.finish(time.monotonic()) is None
    stop_all()
    with pytest.raises(ProcessLookupError):
        os.kill(int(child.stdout), 0)


def test_a_grandchild_that_holds_the_pipe_does_not_hide_the_answer():
    child, status = finish("sleep 600 & echo done")
    assert (status, child.stdout) == (0, b"done\n")


def test_endless_output_is_bounded():
    child, _ = finish(f"head -c {3 * OUTPUT_LIMIT} /dev/zero")
    assert len(child.stdout) == OUTPUT_LIMIT
