"""`gpudoctor check` on each case as a simulated machine."""

import json
import sys

import msgspec
import pytest
from typer.testing import CliRunner

from gpudoctor.cli.app import build
from gpudoctor.findings import CheckReport
from tests.e2e import machines
from tests.rig.machine import HOSTNAME, LOGIN
from tests.rig.score import try_case

pytestmark = machines.needs_machines
# A machine runs on this Python, and the cases' fixes name releases that a later one has no wheels for.
# The recorded snapshots check those fixes on every Python.
HAS_THEIR_WHEELS = sys.version_info < (3, 12)


@pytest.mark.parametrize("name", machines.NAMES)
def test_diagnosis(name, tmp_path):
    result = try_case(machines.PATHS[name], machines.gpudoctor())
    assert [miss for miss in result.misses if HAS_THEIR_WHEELS or not miss.startswith("no fix")] == []

    text = json.dumps(result.report)
    assert HOSTNAME not in text
    assert LOGIN not in text

    saved = tmp_path / "report.json"
    saved.write_text(text)
    replayed = CliRunner().invoke(build(("check",)), ["check", "--json", "--from", str(saved)])
    # As values, since on Python 3.10 an empty tuple may be written where it could be left out.
    assert msgspec.json.decode(replayed.stdout, type=CheckReport) == msgspec.json.decode(
        text, type=CheckReport
    )


def test_saved_snapshot_gives_the_live_findings():
    script = '"$0" snapshot -o saved.json >&2 && "$0" check --json --from saved.json'
    name = "cpu-torch-in-user-site"  # its findings name paths in the user's home
    saved = machines.run(name, "sh", "-c", script, machines.gpudoctor())
    live = machines.run(name, machines.gpudoctor(), "check", "--json")
    assert json.loads(saved.stdout)["findings"] == json.loads(live.stdout)["findings"] != []


def test_unrelated_variables_stay_out_of_the_report():
    changes = {"env": {"HF_TOKEN": "hf_wombat", "CUDA_VISIBLE_DEVICES": "0"}}
    report = machines.run(
        "rig-healthy-rtx4090", machines.gpudoctor(), "check", "--json", changes=changes
    ).stdout
    assert "CUDA_VISIBLE_DEVICES" in report
    assert "wombat" not in report
