"""Recorded machines, altered and saved for a test."""

from pathlib import Path

from msgspec.structs import replace

from gpudoctor.snapshot import Build, Gap, Process
from gpudoctor.snapshot.storage import encode
from tests.e2e import machines

H100 = "ok-fabric-manager-8xh100"
# Markup, quotes and control characters of every format that a name passes through.
HOSTILE = (
    '<script>alert(1)</script></details>"\'`|\\ ```\n# x{y="z"} 1\r[bold]*a*_b_ [c](d) &amp;]]>\x1b[2J\x01 $é'
)


def h100():
    return machines.snapshot(H100)


def save(snapshot, path):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(snapshot))
    return path


def with_gpus(snapshot, only=None, link=None, health=None, **fields):
    """Changes every GPU, or only the one at that place."""

    def changed(gpu):
        parts = {
            "link": link and replace(gpu.link, **link),
            "health": health and replace(gpu.health, **health),
        }
        return replace(gpu, **fields, **{name: part for name, part in parts.items() if part})

    gpus = tuple(changed(gpu) if only in (None, place) else gpu for place, gpu in enumerate(snapshot.gpus))
    return replace(snapshot, gpus=gpus)


def with_driver(snapshot, version):
    """Changes every part of the driver alike, so that the machine stays as healthy as it was."""
    old = snapshot.nvidia.version.encode()
    return machines.storage.decode(encode(snapshot).replace(old, version.encode()), "changed")


def with_other_readings(snapshot, chance, faults=0.0):
    """The same machine under another name and load. `faults` is the share of GPUs with link errors."""

    def reading(gpu):
        busy = chance.random() < 0.5
        memory = int((gpu.memory_mib or 0) * chance.random()) if busy else 0
        link = gpu.link and replace(
            gpu.link,
            gen=min(gpu.link.max_gen or 1, gpu.link.slot_gen or 9) if busy else 1,
            replays=chance.randrange(10**6) if chance.random() < faults else 0,
        )
        return replace(
            gpu,
            uuid=f"GPU-{chance.getrandbits(128):032x}",
            busy=busy,
            used_mib=memory,
            processes=(Process(chance.randrange(2, 10**6), memory, "python"),) * busy,
            health=replace(gpu.health, temperature_c=chance.randrange(25, 85)),
            link=link,
        )

    host = replace(snapshot.host, name=f"host{chance.getrandbits(32)}", uptime_s=chance.randrange(10**7))
    return replace(snapshot, host=host, gpus=snapshot.gpus and tuple(map(reading, snapshot.gpus)))


def hostile():
    """A broken machine whose GPU, package and paths all have that name."""
    snapshot = with_gpus(machines.snapshot("rtx5060ti-torch-cu124"), name=HOSTILE)
    package = Build(HOSTILE, HOSTILE, backend="cuda", runtime="12.4", targets=("sm_50",))
    environment = replace(
        snapshot.environment, prefix=HOSTILE, python=f"/{HOSTILE}/python", builds=(*snapshot.builds, package)
    )
    return replace(snapshot, environment=environment, gaps=(Gap(HOSTILE, HOSTILE),))
