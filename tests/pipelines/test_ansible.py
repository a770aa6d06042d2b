"""Real ansible-playbook runs the role on simulated machines."""

import contextlib
import json
import sys

import pytest

from tests.e2e.machines import needs_machines
from tests.pipelines import hosts
from tests.pipelines.running import run_json

pytestmark = needs_machines


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    return hosts.make_wheels(tmp_path_factory.mktemp("role") / "wheels")


def test_only_the_broken_machine_fails_and_fleet_names_it(tmp_path, wheels):
    reports = tmp_path / "reports"
    with contextlib.ExitStack() as stack:
        inventory = {
            name: {
                "machine_pid": stack.enter_context(hosts.held_open(case, tmp_path)),
                "ansible_python_interpreter": sys._base_executable,
            }
            for name, case in (
                ("node1", "rig-healthy-rtx4090"),
                ("node2", "version-mismatch-after-upgrade-rtx4070"),
                ("node3", "ok-fabric-manager-8xh100"),
            )
        }
        # A host that offers no Python of its own gets the archive, and a host may have its own policy.
        inventory["node3"] |= {"gpudoctor_pythons": [], "gpudoctor_require": ["gpus>=8", "vram>=80GB"]}
        output, recap = hosts.play(
            tmp_path,
            inventory,
            gpudoctor_wheels=wheels,
            gpudoctor_reports=reports,
            gpudoctor_python_archive=hosts.make_python_archive(tmp_path / "python.tar"),
        )
    assert {host: counts["failed"] for host, counts in recap.items()} == {
        "node1": 0,
        "node2": 1,
        "node3": 0,
    }, output
    cause = json.loads((reports / "node2.json").read_text())["findings"][0]
    assert cause["title"] in output
    assert "changed: [node3]" in output.partition("Bring a Python")[2].partition("TASK")[0]

    status, fleet = run_json("fleet", reports)
    assert status == 1
    assert {each["name"]: each["status"] for each in fleet["machines"]} == {
        "node1": "ok",
        "node2": "error",
        "node3": "ok",
    }
    assert (fleet["causes"][0]["id"], fleet["causes"][0]["machines"]) == (
        "driver.version-mismatch",
        ["node2"],
    )


def test_a_host_that_cannot_be_reached_does_not_pass_on_its_old_report(tmp_path, wheels):
    reports = tmp_path / "reports"
    reports.mkdir()
    (reports / "gone.json").write_text('{"format": 1, "source": "query"}')
    assert run_json("fleet", reports)[0] == 0

    no_such_process = {"machine_pid": 0}
    output, recap = hosts.play(
        tmp_path, {"gone": no_such_process}, gpudoctor_wheels=wheels, gpudoctor_reports=reports
    )
    assert recap["gone"]["unreachable"] == 1, output
    status, fleet = run_json("fleet", reports)
    assert (status, fleet["counts"]["unreadable"]) == (1, 1)
