"""The process that reads the environment beside a check changes nothing but the time."""

import json
import os
import select
import subprocess
import sys

import pytest

from tests.environment.diagnoses import vision
from tests.environment.parts import jax, machine, torch
from tests.rig.machine import PYTHON_VERSION

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks a reader")

# Runs gpudoctor after the lines of its first argument, and tells whether this process read any build.
PROGRAM = """
import os, sys, time
from gpudoctor import __main__
from gpudoctor.probes.python import second_reader
os.sched_getaffinity = lambda pid: {0, 1}
exec(sys.argv.pop(1))
leave = __main__._leave
def tell_and_leave(status):
    print("gpudoctor.probes.python.builds" in sys.modules, file=sys.stderr)
    leave(status)
__main__._leave = tell_and_leave
__main__.main()
"""
ONE_PROCESSOR = "os.sched_getaffinity = lambda pid: {0}"
SERVE = "second_reader.SecondReader._serve = lambda self: "


@pytest.fixture
def python(install):
    installed = install(machine(torch(), vision(), *jax()))
    return f"{installed.prefix}/bin/python{PYTHON_VERSION}"


def snapshot(python, change="", *flags, **options):
    command = [sys.executable, "-c", PROGRAM, change, "snapshot", "--python", python, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120, **options)
    whole = json.loads(done.stdout)
    return whole.get("environment"), whole.get("gaps"), done.stderr == "True\n"


def test_it_reads_what_the_check_itself_would(python):
    environment, gaps, read_itself = snapshot(python)
    assert not read_itself
    assert {build["name"] for build in environment["builds"]} == {"torch", "torchvision", "jax"}
    assert snapshot(python, ONE_PROCESSOR) == (environment, gaps, True)


@pytest.mark.parametrize("failure", ["os.kill(os.getpid(), 9)", "1 / 0", "os.write(1, b'\\x92\\x81')"])
def test_the_check_reads_where_it_fails(python, failure):
    assert snapshot(python, SERVE + failure) == snapshot(python, ONE_PROCESSOR)


def test_the_check_reads_where_it_cannot_be_forked(python):
    assert snapshot(python, "os.fork = lambda: os.close(-1)") == snapshot(python, ONE_PROCESSOR)


def test_a_path_that_is_no_utf_8(python, tmp_path):
    prefix = python.rpartition("/bin/")[0]
    os.rename(prefix, moved := os.fsdecode(os.fsencode(tmp_path) + b"/caf\xe9"))
    environment, _, _ = snapshot(python.replace(prefix, moved))
    assert environment["builds"][0]["name"] == "torch"


def test_it_heeds_an_overlay(python, tmp_path):
    overlay = tmp_path / "overlay"
    overlay.mkdir()
    (overlay / "packages.csv").write_text("name,mark\nplain-package,measured\n")
    info = (
        python.rpartition("/bin/")[0] + f"/lib/python{PYTHON_VERSION}/site-packages/plain_package-1.dist-info"
    )
    os.mkdir(info)
    with open(f"{info}/METADATA", "w") as file:
        file.write("Name: plain-package\nVersion: 1\n")
    environment, _, read_itself = snapshot(python, "", "--compat", overlay)
    assert not read_itself
    assert "plain-package" in {package["name"] for package in environment["packages"]}


def test_one_that_hangs_is_a_gap_and_does_not_outlive_the_check(python):
    watched, held = os.pipe()
    environment, gaps, _ = snapshot(python, SERVE + "time.sleep(600)", "--timeout", "3", pass_fds=[held])
    os.close(held)
    assert environment is None
    assert any(gap["what"] == "Python environment" and gap["failed"] for gap in gaps)
    assert select.select([watched], [], [], 30)[0]
    os.close(watched)
