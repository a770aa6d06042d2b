"""The remote causes that a message has through its families."""

import pytest

from gpudoctor.catalog import load_catalog
from gpudoctor.catalog.messages import known_kinds, known_messages, remote_causes
from gpudoctor.commands.explain import explain
from gpudoctor.commands.inputs import Paste
from tests.core.commands import HEALTHY, LIMITED, assert_one_line_error, gpudoctor

CATALOG = load_catalog()
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_MEMORY = "CUDA error: out of memory"
REMOTE = "toolkit.limits-gpu"


def causes(text):
    return explain(Paste(text), no_check=True).causes


def test_every_family_that_a_row_names_adds_to_it():
    rows = (*known_messages(CATALOG), *known_kinds(CATALOG))
    assert [row.id for row in rows if row.families and not remote_causes(CATALOG, row)] == []


def test_they_come_after_the_rows_own():
    listed = causes(NO_KERNEL)
    assert listed.index(REMOTE) > listed.index("cudnn.incompatible")


def test_those_of_amd_need_a_sign_of_it():
    assert "rocm.integrated-gpu" not in causes(NO_MEMORY)
    assert "rocm.integrated-gpu" in causes(f"Device 1: AMD Radeon 780M, compute capability 11.0\n{NO_MEMORY}")


def test_a_machine_that_has_one_neither_confirms_it_nor_rules_it_out():
    report = explain(Paste(NO_KERNEL), source=LIMITED)
    assert report.status == "ok"
    assert REMOTE not in (*report.confirmed, *report.ruled_out)
    assert "the machine has it" in next(each.why for each in report.unchecked_causes if each.what == REMOTE)
    assert REMOTE in explain(Paste(NO_KERNEL), source=HEALTHY).ruled_out


@pytest.mark.parametrize(("flags", "is_whole"), [([], False), (["-v"], True)])
def test_a_long_tail_is_cut_unless_it_is_asked_for(flags, is_whole):
    text = "RuntimeError: Torch is not able to use GPU"
    shown = gpudoctor("explain", "--no-check", *flags, text, env={"COLUMNS": "300"}).stdout
    assert all(cause in shown for cause in causes(text)) == is_whole
    assert ("more (-v)" in shown) != is_whole


def test_an_overlay_that_names_no_family_is_refused(tmp_path):
    rows = (
        "id,texts,causes,families,meaning,mark\nours,our kernel broke,gpu.none,nonesuch,It broke.,recalled\n"
    )
    (tmp_path / "messages.csv").write_text(rows)
    done = gpudoctor("explain", "--no-check", "--compat", tmp_path, "Error: our kernel broke")
    assert_one_line_error(done, "nonesuch", "cause-families.csv")


def test_a_mac_can_run_out_of_memory_too():
    log = 'File "/Users/user/train.py", line 3\nRuntimeError: MPS backend out of memory'
    assert causes(log)[0] == "memory.too-small"
