import pytest

from gpudoctor.probes.amd.amdgpu import with_amdgpu
from gpudoctor.probes.amd.kfd import read_topology
from gpudoctor.snapshot import Gpu, Link
from tests.probes.trees import write_tree


def topology(root, *nodes):
    files = {
        f"{number}/properties": "\n".join(f"{key} {value}" for key, value in node.items())
        for number, node in enumerate(({"cpu_cores_count": 16, "simd_count": 0}, *nodes))
    }
    return read_topology(write_tree(root, files))


@pytest.mark.parametrize(
    ("version", "arch"),
    [(90010, "gfx90a"), (90012, "gfx90c"), (100301, "gfx1031"), (120001, "gfx1201"), (0, None)],
)
def test_targets_end_in_hexadecimal(tmp_path, version, arch):
    (card,) = topology(tmp_path, {"simd_count": 80, "simd_per_cu": 2, "gfx_target_version": version})
    assert (card.gpu.arch, card.gpu.compute_units, card.gpu.node) == (arch, 40, 1)


def test_partitions_are_one_card_and_nodes_sort_as_numbers(tmp_path):
    nodes = [
        {"simd_count": 152, "simd_per_cu": 4, "gfx_target_version": 90402, "domain": 1}
        | {"location_id": bus << 8 | part, "drm_render_minor": 128 + 8 * place + part}
        for place, bus in enumerate((0x85, 0x05))
        for part in range(8)
    ]
    cards = topology(tmp_path, *nodes)
    assert [(card.gpu.address, card.gpu.partitions, card.gpu.compute_units) for card in cards] == [
        ("0001:85:00.0", 8, 304),
        ("0001:05:00.0", 8, 304),
    ]
    assert cards[1].render_minors == tuple(range(136, 144))


def test_the_link_under_load_is_the_last_power_level(tmp_path):
    folder = write_tree(tmp_path, {"pp_dpm_pcie": "0: 2.5GT/s, x1 90Mhz *\n1: 8.0GT/s, x8 600Mhz "})
    link = with_amdgpu(Gpu("amd", link=Link(gen=1, width=1)), folder).link
    assert (link.trained_gen, link.trained_width) == (3, 8)


@pytest.mark.parametrize(("load", "slowdowns"), [(99, ("thermal",)), (0, ())])
def test_health(tmp_path, load, slowdowns):
    files = {
        "ras/umc_err_count": "ue: 2\nce: 7\nde: 0",
        "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : P",
        "hwmon/hwmon3/temp2_input": 110000,
        "hwmon/hwmon3/temp2_crit": 110000,
        "gpu_busy_percent": load,
    }
    health = with_amdgpu(Gpu("amd"), write_tree(tmp_path, files)).health
    assert (health.uncorrected_errors, health.remap_pending, health.remap_failed) == (2, True, False)
    assert health.slowdowns == slowdowns
