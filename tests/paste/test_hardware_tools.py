import pytest

from gpudoctor.errors import InputError
from gpudoctor.snapshot import Link
from tests.paste.support import SAMPLES, edited, gaps, read

ATI = "Advanced Micro Devices, Inc. [AMD/ATI]"
RADEON = f"""
03:00.0 VGA compatible controller [0300]: {ATI} Navi 31 [Radeon RX 7900 XT/7900 XTX] [1002:744c] (rev c8)
    LnkCap: Port #0, Speed 16GT/s, Width x16
    LnkSta: Speed 16GT/s, Width x16
"""
NO_CARD = """
00:00.0 Host bridge: Intel Corporation Device a706
00:02.0 VGA compatible controller: Intel Corporation Raptor Lake-P [Iris Xe Graphics] (rev 04)
00:06.0 PCI bridge: Intel Corporation Device a74d
00:1f.0 ISA bridge: Intel Corporation Device 519d (rev 01)
"""
DISK = "01:00.0 Non-Volatile memory controller: Samsung Electronics Co Ltd Device a80a"


def bridge(address, title, secondary, capable, now):
    return (
        f"{address} PCI bridge: {title}\nBus: primary=00, secondary={secondary}, subordinate=03\n"
        f"LnkCap: Port #0, Speed 16GT/s, Width x{capable}\nLnkSta: Speed 16GT/s, Width x{now}"
    )


def test_lspci_takes_the_slot_from_the_bridge():
    (gpu,) = read("lspci.txt").gpus
    assert (gpu.name, gpu.address, gpu.kernel_driver) == (
        "NVIDIA GeForce RTX 5070 Ti",
        "0000:0a:00.0",
        "nvidia",
    )
    assert gpu.link == Link(gen=4, width=4, max_gen=5, max_width=16, slot_gen=4, slot_width=4)


def test_emulated_bridges_are_not_believed():
    snapshot = read(edited("lspci.txt", ("Advanced Micro Devices, Inc. [AMD]", "Red Hat, Inc. QEMU")))
    assert snapshot.host.virtual and snapshot.gpus[0].link.slot_width is None


def test_radeon_link_is_that_of_its_own_switch():
    above = (
        bridge("00:01.0", "Intel Corporation Device a70d", "01", 8, 8),
        bridge("01:00.0", f"{ATI} Navi 10 XL Upstream Port", "02", 16, 8),
        bridge("02:00.0", f"{ATI} Navi 10 XL Downstream Port", "03", 16, 16),
    )
    link = read(*above, RADEON).gpus[0].link
    assert (link.width, link.max_width, link.slot_width) == (8, 16, 8)
    assert read(RADEON).gpus[0].link is None


def test_no_driver_needs_proof():
    in_use, modules = ("Kernel driver in use: nvidia", ""), ("Kernel modules: nouveau, nvidia", "")
    assert read(edited("lspci.txt", in_use)).gpus[0].kernel_driver == ""
    assert read(edited("lspci.txt", in_use, modules)).gpus[0].kernel_driver is None


def test_only_a_whole_listing_proves_that_there_is_no_gpu():
    assert read(NO_CARD, DISK).gpus == ()
    assert read(NO_CARD, "nvcc.txt").gpus is None
    with pytest.raises(InputError):
        read(NO_CARD)


def test_rocminfo():
    snapshot = read("rocminfo.txt")
    card, integrated = snapshot.gpus
    assert (card.arch, card.pci_id, card.address, card.memory_mib) == (
        "gfx1100",
        "1002:744c",
        "0000:03:00.0",
        24560,
    )
    assert (integrated.arch, integrated.index, integrated.node) == ("gfx1036", 1, 2)
    assert (snapshot.amd.module_loaded, snapshot.amd.version) == (True, "6.10.5")


def test_rocminfo_through_grep():
    names = [line for line in SAMPLES["rocminfo.txt"].splitlines() if "Name" in line]
    assert [gpu.name for gpu in read(*names).gpus] == ["Radeon RX 7900 XTX", "AMD Radeon Graphics"]


def test_partitions_are_one_card():
    agents = (
        f"Name: gfx942\nBDFID: {bus * 256 + part}\nCompute Unit: 38" for bus in (5, 6) for part in range(8)
    )
    assert [(gpu.partitions, gpu.compute_units) for gpu in read(*agents).gpus] == [(8, 304)] * 2


def test_rocminfo_without_access():
    text = 'Unable to open /dev/kfd read-write: Permission denied\nada is not member of "render" group'
    (node,) = read(text).amd.nodes
    assert (node.state, node.group) == ("denied", "render")


def test_rocminfo_without_gpus_is_not_clean():
    snapshot = read(SAMPLES["rocminfo.txt"].partition("Agent 2")[0], "*** Done ***")
    assert snapshot.gpus is None and "Why ROCm sees no GPU" in gaps(snapshot)


def test_amd_tools_name_each_gpu_once():
    snapshot = read("amd-smi.txt", RADEON, "rocminfo.txt")
    assert [gpu.origins for gpu in snapshot.gpus] == [("rocminfo", "amd-smi", "lspci"), ("rocminfo",)]
    assert snapshot.toolkit("rocm").version == "7.1.1"


@pytest.mark.parametrize(("nvcc", "release"), [("12.8, V12.8.93", "12.8"), ("12.1, V12.1.66", "12.1.0")])
def test_nvcc(nvcc, release):
    assert read(f"Cuda compilation tools, release {nvcc}").toolkit("cuda").version == release
