"""The memory of GPUs that are named, and of a machine's."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from gpudoctor.catalog import Catalog, GpuModel
from gpudoctor.catalog.names import is_model, resolve
from gpudoctor.errors import InputError
from gpudoctor.facts.usage import main_gpus, vendors_in_use
from gpudoctor.sizing.job import GIB, MIB, Device, Pool
from gpudoctor.snapshot import Gpu, Snapshot

# The X of "7900 XTX" counts nothing.
_COUNTED = re.compile(
    r"([0-9]{1,4}) ?[x*\u00d7](?!tx?\b|tx\d) ?(.+)|(.+?)(?: ?[*\u00d7]| x|(?<=[0-9x])(x)) ?([0-9]{1,2})",
    re.IGNORECASE,
)
_SIZED = re.compile(r"(.+?)[ :_-]([0-9]{1,4}) ?gi?b?", re.IGNORECASE)
_MOST_GPUS = 1024
# Shares of the size on the box that a program can have.
_AFTER_DRIVER = 0.985  # an H100 80GB gives 79.2 GiB, and an RTX 4090 23.6
_AFTER_ECC = 15 / 16  # GDDR keeps its check bits in that memory, and data-centre cards have ECC on
_AFTER_SYSTEM = 0.9  # unified memory also holds the operating system
_OF_AN_APU = 0.75  # the most that its firmware offers; amdgpu's default is half
_WITH_GDDR = ("sm_61", "sm_75", "sm_86", "sm_89")


def named_pools(catalog: Catalog, text: str) -> list[Pool]:
    """That of "rtx4090", "2x a100 80gb" or "strix halo 128gb". One for each size in which it is sold."""
    count, name = 1, text.strip()
    if match := _COUNTED.fullmatch(name):
        count, name = int(match[1] or match[5]), match[2] or match[3]
        if match[4] and is_model(catalog, f"{name}x") and not is_model(catalog, name):
            name += "x"  # in mi300x8, one x both ends the name and counts
    if not 0 < count <= _MOST_GPUS:
        raise InputError(f"--gpu {text!r} must count from 1 to {_MOST_GPUS:,} GPUs")
    gpu, models, sizes = _with_sizes(catalog, name)
    features = tuple(each.name for each in catalog.features(gpu))
    unified = _is_unified(catalog, gpu, models)
    if not sizes:
        return [(Device(gpu, None, None, unified, features, f'give its size, as in "{name} 64gb"'),) * count]
    pools = []
    for size in sizes:
        share, basis = _usable_share(models, size, unified)
        usable = int(size * GIB * share)
        named = gpu if len(sizes) == 1 else replace(gpu, name=f"{gpu.label} {size} GB")
        pools.append((Device(named, usable, usable, unified, features, basis),) * count)
    return pools


def _with_sizes(catalog: Catalog, name: str) -> tuple[Gpu, Sequence[GpuModel], list[int]]:
    match = _SIZED.fullmatch(name)
    try:
        gpu, models = resolve(catalog, name)
    except InputError:
        if not match:
            raise
        return (*resolve(catalog, match[1]), [int(match[2])])
    sold = sorted({size for model in models for size in model.vram_gb})
    return gpu, models, [int(match[2])] if match and int(match[2]) in sold else sold


def _is_unified(catalog: Catalog, gpu: Gpu, models: Sequence[GpuModel]) -> bool:
    """A GH200 reaches the CPU's memory too, but engines keep to its own."""
    architecture = catalog.architecture(gpu.arch)
    by_form = any(each.form in ("apu", "socket", "jetson") for each in models)
    return gpu.integrated or by_form or bool(architecture and architecture.integrated)


def _usable_share(models: Sequence[GpuModel], size: int, unified: bool) -> tuple[float, str]:
    if any(each.form == "apu" for each in models):
        return _OF_AN_APU, f"three quarters of {size} GB of system memory, if so set; the default is half"
    if unified:
        return _AFTER_SYSTEM, f"{size} GB shared with the CPU, less a tenth for the system"
    if any(each.segment == "datacenter" and each.arch in _WITH_GDDR for each in models):
        return _AFTER_DRIVER * _AFTER_ECC, f"{size} GB, less what ECC and the driver take"
    return _AFTER_DRIVER, f"{size} GB, less what the driver takes"


def machine_pool(snapshot: Snapshot, catalog: Catalog, system_free: int | None) -> Pool:
    """The visible GPUs of one vendor. `system_free` is the bytes of system memory, where that is known."""
    pools = [
        tuple(_device(gpu, catalog, system_free, len(gpus)) for gpu in gpus)
        for gpus in (main_gpus(snapshot, vendor) for vendor in sorted(vendors_in_use(snapshot)))
    ]
    return max(pools, key=lambda pool: sum(each.free or 0 for each in pool), default=())


def _device(gpu: Gpu, catalog: Catalog, system_free: int | None, among: int) -> Device:
    models = catalog.gpu_candidates(gpu)
    unified, features = _is_unified(catalog, gpu, models), tuple(each.name for each in catalog.features(gpu))
    unknown = Device(gpu, None, None, unified, features, "its size could not be read; give --memory")
    if gpu.mig_instances is not None or gpu.partitions > 1:
        return replace(unknown, basis="it is partitioned; give a partition's size with --memory")
    own, sold = (gpu.memory_mib or 0) * MIB, {size for each in models for size in each.vram_gb}
    is_apu = gpu.vendor == "amd" and unified and not any(each.form == "socket" for each in models)
    # An APU has a carve-out, and a share of system memory. Programs get the larger, never the sum.
    shared = (gpu.shared_memory_mib or 0) * MIB if is_apu else 0
    if not (own or shared):
        if len(sold) != 1:
            return unknown
        share, basis = _usable_share(models, min(sold), unified)
        usable = int(min(sold) * GIB * share)
        return Device(
            gpu, usable, min(usable, system_free or usable) if unified else usable, unified, features, basis
        )
    if not unified or (is_apu and own >= shared):
        if gpu.used_mib is None:
            return Device(gpu, own, int(own * _AFTER_DRIVER), unified, features, "taken to be idle")
        return Device(gpu, own, max(own - gpu.used_mib * MIB, 0), unified, features, "free now")
    total = max(own, shared)
    if system_free is not None:
        return Device(
            gpu, total, min(total, system_free // among), True, features, "free now, shared with the CPU"
        )
    free = total if is_apu else int(total * _AFTER_SYSTEM)
    return Device(gpu, total, free, True, features, "shared with the CPU, whose use of it is not known")
