"""Parts a machine's make-up from the readings that differ by the minute, or between identical machines."""

from msgspec.structs import replace

from gpudoctor.snapshot import Gpu, Snapshot

# The only rules whose verdict or wording may depend on what `steady` leaves out. A test holds them to it.
LIVE_RULES = ("pcie.", "gpu.memory-held", "gpu.throttled")


def steady(snapshot: Snapshot) -> Snapshot:
    """A snapshot to compare, not to judge."""
    selects_by_uuid = any("GPU-" in value.upper() for value in (snapshot.variables or {}).values())
    return replace(
        snapshot,
        host=replace(snapshot.host, name=None, uptime_s=None),
        gpus=snapshot.gpus and tuple([_steady_gpu(gpu, selects_by_uuid) for gpu in snapshot.gpus]),
    )


def _steady_gpu(gpu: Gpu, keep_uuid: bool) -> Gpu:
    return replace(
        gpu,
        uuid=gpu.uuid if keep_uuid else None,
        used_mib=None,
        busy=None,
        processes=(),
        health=replace(gpu.health, temperature_c=None),
        link=gpu.link and replace(gpu.link, gen=None, width=None, replays=None, corrected_errors=None),
    )
