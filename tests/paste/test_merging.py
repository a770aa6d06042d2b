import itertools

import pytest

from tests.paste.support import SAMPLES, edited, gaps, read

ONE_MACHINE = ("collect-env.txt", "smi-table.txt", "smi-query.txt", "smi.xml", "smi-csv.txt", "lspci.txt")
SECOND = "A second machine or state"


@pytest.mark.parametrize("pair", list(itertools.combinations_with_replacement(ONE_MACHINE, 2)), ids="+".join)
def test_two_tools_describe_one_gpu(pair):
    snapshot = read(*pair)
    assert len(snapshot.gpus) == 1 and SECOND not in gaps(snapshot)
    assert snapshot == read(*reversed(pair))


def test_each_tool_adds_what_it_knows():
    snapshot = read(*ONE_MACHINE, "nvcc.txt", "pip-list.txt")
    (gpu,) = snapshot.gpus
    assert (gpu.label, gpu.busy, gpu.link.slot_width, gpu.link.replays) == ("RTX 5070 Ti", True, 4, 3)
    assert len(snapshot.toolkits) == 1
    assert [each.label for each in snapshot.builds] == ["torch 2.5.1+cu124", "torchvision 0.20.1"]


def test_gpus_of_both_vendors_are_kept():
    assert [gpu.vendor for gpu in read("rocminfo.txt", "smi-table.txt").gpus] == ["nvidia", "amd", "amd"]


@pytest.mark.parametrize(
    ("sample", "old", "new"),
    [
        ("collect-env.txt", "2.5.1", "2.7.0"),
        ("smi-table.txt", "570.133.07", "580.65.06"),
        ("smi-table.txt", "RTX 5070 ...", "RTX 3060"),
        ("pip-list.txt", "2.5.1", "2.4.0"),
        ("nvcc.txt", "12.8", "11.8"),
    ],
)
def test_a_second_machine_is_named_and_not_mixed_in(sample, old, new):
    first, both = read(sample), read(sample, edited(sample, (old, new)))
    assert SECOND in gaps(both)
    assert (both.gpus, both.nvidia, both.toolkits, both.environment) == (
        first.gpus,
        first.nvidia,
        first.toolkits,
        first.environment,
    )


def test_a_watched_table_is_one_machine():
    assert read(SAMPLES["smi-table.txt"] * 200) == read("smi-table.txt")
