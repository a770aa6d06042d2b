"""What the copies say about a GPU's PCIe link."""

from msgspec.structs import replace

from gpudoctor.snapshot import Gpu, Link, Snapshot
from gpudoctor.snapshot.trials import Device

# GB/s of one lane in one direction, after line coding.
LANE_RATES = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}
Reading = tuple[int, int]  # generation and width


def gpu_at(device: Device, snapshot: Snapshot) -> Gpu | None:
    return next((gpu for gpu in snapshot.gpus_of(device.vendor) if gpu.address == device.address), None)


def top_gen(gpu: Gpu | None) -> int:
    """The generation that both ends offer; 0 where that is unknown."""
    link = gpu.link if gpu and gpu.link else Link()
    return min(filter(None, (link.max_gen, link.slot_gen)), default=0)


def rate(gen: int | None, width: int | None) -> float | None:
    return LANE_RATES[gen] * width if gen in LANE_RATES and width and width <= 16 else None


def carried(reading: Reading, gb_per_s: float) -> bool:
    """Whether the copies can have gone over this link. Grace and some virtual machines show a nominal one."""
    return gb_per_s <= (rate(*reading) or 0)


def limit(reading: Reading, gb_per_s: float, gpu: Gpu | None) -> float | None:
    """The rate of the link, or of a slower one between it and the CPU."""
    link = gpu.link if gpu and gpu.link else Link()
    if link.external:
        return None  # the tunnel sets the pace, whatever its last hop says
    rates = (rate(*reading), rate(link.slot_gen or reading[0], link.slot_width or reading[1]))
    return min((each for each in rates if each and each >= gb_per_s), default=None)


def under_load(gpu: Gpu, reading: Reading) -> Gpu:
    link = replace(gpu.link or Link(), gen=reading[0], width=reading[1])
    return replace(gpu, busy=True, asleep=False, link=link)
