"""`check` among vendor code that hangs, crashes or talks nonsense, and in an environment full of traps."""

import json
from pathlib import Path

import pytest

from tests.e2e import machines

pytestmark = machines.needs_machines

WATCH = Path(__file__).with_name("watch.py")
HEALTHY = "rig-healthy-rtx4090"


def watched(name, *options, changes=None):
    """The report of `check`, and what watch.py saw it leave behind."""
    command = ["python", "-IS", WATCH, machines.gpudoctor(), "check", "--json", *options]
    seen = json.loads(machines.run(name, *command, changes=changes).stdout)
    assert "Traceback" not in seen["stderr"]
    return json.loads(seen["stdout"]), seen


@pytest.mark.parametrize("how", ["hang", "crash", "garbage"])
@pytest.mark.parametrize("library", ["nvml", "libcuda"])
def test_misbehaving_library_is_named(library, how):
    options = ["--timeout", "3"] if how == "hang" else []
    report, seen = watched(HEALTHY, *options, changes={"misbehave": {library: how}})
    assert report["findings"][0]["id"] == "driver.unresponsive"
    assert [gpu["pci_id"] for gpu in report["snapshot"]["gpus"]] == ["10de:2684"]
    assert seen["processes"] == []


@pytest.mark.parametrize("how", ["hang", "crash", "garbage"])
def test_misbehaving_nvcc_leaves_the_check_incomplete(how):
    options = ["--timeout", "3"] if how == "hang" else []
    report, seen = watched("nvcc-crashes", *options, changes={"misbehave": {"nvcc": how}})
    assert "check.incomplete" in [finding["id"] for finding in report["findings"]]
    assert seen["processes"] == []


@pytest.mark.parametrize(("signal", "status"), [("INT", 130), ("TERM", 143)])
def test_interrupting_a_hung_check_leaves_no_child(signal, status):
    interrupt = ["timeout", "--foreground", "--preserve-status", "--signal", signal, "3"]
    check = [machines.gpudoctor(), "check", "--timeout", "50"]
    hung = {"misbehave": {"libcuda": "hang", "nvml": "hang"}}
    run = machines.run(
        HEALTHY, "python", WATCH, "sh", "-c", '"$@"; echo $?', "sh", *interrupt, *check, changes=hung
    )
    seen = json.loads(run.stdout)
    assert (seen["stdout"].strip(), seen["stderr"].strip(), seen["processes"]) == (str(status), "", [])


def test_nothing_in_the_environment_is_run_and_no_file_is_written():
    report, seen = watched("ok-hostile-environment")
    assert [build["version"] for build in report["snapshot"]["environment"]["builds"]] == ["2.5.1+cu124"]
    assert seen["files"] == []


def test_the_watch_sees_traps_and_stragglers():
    command = ["python", "-IS", WATCH, "sh", "-c", "python -c 'import torch'; sleep 100 >&- 2>&- &"]
    seen = json.loads(machines.run("ok-hostile-environment", *command).stdout)
    assert {"/tmp/ran-pth", "/tmp/ran-sitecustomize", "/tmp/ran-torch"} <= set(seen["files"])
    assert seen["processes"] == ["sleep 100"]


def test_missing_python_gets_one_line():
    run = machines.run(HEALTHY, machines.gpudoctor(), "check", "--json", "--python", "/no/such/python")
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert "/no/such/python" in run.stderr
