import pytest

from gpudoctor.probes.pcie import generation, read_link
from tests.probes.trees import write_tree


def chain(root, *devices):
    """From the root port down: (vendor, speed, width, best speed, best width, other files)."""
    folder = root / "pci0000:00"
    for bus, (vendor, speed, width, best_speed, best_width, *more) in enumerate(devices):
        folder /= f"0000:{bus:02x}:00.0"
        files = {"vendor": vendor, "current_link_speed": f"{speed} GT/s PCIe", "current_link_width": width}
        files |= {"max_link_speed": f"{best_speed} GT/s PCIe", "max_link_width": best_width}
        write_tree(folder, files | (more[0] if more else {}))
    return str(folder)


@pytest.mark.parametrize(
    ("text", "gen"), [("16.0 GT/s PCIe", 4), ("8 GT/s", 3), ("2.5GT/s", 1), ("Unknown speed", None)]
)
def test_speeds(text, gen):
    assert generation(text) == gen


def test_a_radeon_is_read_above_its_own_switch(tmp_path):
    inside = ("0x1002", 32.0, 16, 32.0, 16)
    link = read_link(
        chain(tmp_path, ("0x1022", 16.0, 8, 16.0, 8), ("0x1002", 16.0, 8, 32.0, 16), inside, inside), False
    )
    assert (link.gen, link.width, link.max_gen, link.max_width, link.slot_gen, link.slot_width) == (
        4,
        8,
        5,
        16,
        4,
        8,
    )


def test_a_chipset_uplink_limits_the_slot_but_an_emulated_port_does_not(tmp_path):
    wide = (16.0, 16, 16.0, 16)
    gpu = chain(tmp_path, ("0x8086", 8.0, 4, 8.0, 4), ("0x8086", *wide), ("0x10de", *wide))
    assert (read_link(gpu, False).slot_gen, read_link(gpu, False).slot_width) == (3, 4)
    assert read_link(gpu, True).slot_width is None


def test_errors_count_at_both_ends_less_the_routine_ones(tmp_path):
    port = ("0x8086", 8.0, 16, 8.0, 16, {"aer_dev_correctable": "Bad TLP 5\nTOTAL_ERR_COR 5"})
    gpu = (
        "0x10de",
        8.0,
        63,
        8.0,
        16,
        {"aer_dev_correctable": "RxErr 2\nNonFatalErr 9000\nTOTAL_ERR_COR 9002"},
    )
    link = read_link(chain(tmp_path, port, gpu), False)
    assert (link.corrected_errors, link.fatal_errors, link.width) == (7, None, None)
