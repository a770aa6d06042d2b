"""Ranks the published PyTorch builds for a machine."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from gpudoctor.fixes import environment_state as state
from gpudoctor.fixes.wanted_gpus import Reach, reach, wanted_gpus, wanted_vendor
from gpudoctor.matrix import Matrix, TorchBuild
from gpudoctor.matrix.targets import sm
from gpudoctor.snapshot import STACK_OF, Gpu, Snapshot
from gpudoctor.versions import major, minor_release, numbers

COMPANIONS = ("torchvision", "torchaudio", "xformers")
_EXACT_PIN = re.compile(r"torch\s*\(?==\s*([\d.]+)")


def published(snapshot: Snapshot, matrix: Matrix) -> list[TorchBuild]:
    """The builds that pip would agree to install here."""
    host, python = snapshot.host, state.environment_of(snapshot).version
    if host.jetson or host.system == "macos":
        return []
    return [
        row
        for row in matrix.torch_builds
        if row.advertised and row.machine == (host.machine or "x86_64")
        if not (row.linux_only and host.system == "windows")
        if not python or minor_release(python) in row.pythons
        if not host.glibc or numbers(host.glibc) >= numbers(row.glibc)
    ]


def ranked(
    snapshot: Snapshot, matrix: Matrix, keep: str | None, on_cpu: bool = False
) -> list[tuple[Reach, TorchBuild]]:
    """Those with code for every GPU: first what this driver runs; nearest to `keep`, else the newest."""
    vendor = None if on_cpu else wanted_vendor(snapshot, "torch")
    gpus = wanted_gpus(snapshot, vendor)
    windows = snapshot.host.system == "windows"
    rows = (
        row for row in published(snapshot, matrix) if row.backend == (STACK_OF[vendor] if vendor else "cpu")
    )
    reaches = ((reach(matrix, row.as_build(windows), gpus, snapshot), row) for row in rows)
    pins, kit = _pinned_by_others(snapshot), snapshot.toolkit("cuda")
    compiled_with = kit.version if kit and any(build.compiles_on_use for build in snapshot.builds) else None
    others = {
        major(each.runtime) for each in snapshot.frameworks if each.name != "torch" and each.backend == "cuda"
    }

    def cost(pair: tuple[Reach, TorchBuild]) -> tuple[object, ...]:
        row = pair[1]
        cuda = row.runtime if row.backend == "cuda" else None
        return (
            pair[0],
            any(numbers(row.version, pin.count(".") + 1) != numbers(pin, pin.count(".") + 1) for pin in pins),
            bool(compiled_with) and major(cuda) != major(compiled_with),
            bool(cuda and others) and major(cuda) not in others,
            _lacks_something(matrix, row, gpus),
            row.recalled and numbers(row.version, 2) != numbers(keep, 2),
            bool(row.extra),
            _distance(row.version, keep),
            not row.pypi_default or windows,
            bool(cuda and snapshot.nvidia.cuda) and numbers(cuda) > numbers(snapshot.nvidia.cuda),
            [-number for number in numbers(row.runtime)],
        )

    return sorted((pair for pair in reaches if pair[0] != Reach.NEVER), key=cost)


def varied(rows: Iterable[TorchBuild]) -> Iterator[TorchBuild]:
    """Only the best two of those alike in runtime major and targets, so that the tries differ."""
    seen: Counter[object] = Counter()
    for row in rows:
        kind = (major(row.runtime), row.targets)
        seen[kind] += 1
        if seen[kind] <= 2:
            yield row


def installed_torch(snapshot: Snapshot, matrix: Matrix) -> TorchBuild | None:
    """None for a build that no index has companions for: a nightly, conda's, a home-made one."""
    environment = state.environment_of(snapshot)
    torch = environment.build("torch")
    by_conda = any(
        each.name == "torch" and each.active and each.installer == "conda" for each in environment.packages
    )
    row = torch and not by_conda and matrix.torch_build(torch.version, snapshot.host.machine or "x86_64")
    alike = (
        torch and row and (row.backend, numbers(row.runtime, 2)) == (torch.backend, numbers(torch.runtime, 2))
    )
    return row if row and alike else None


def _distance(version: str, keep: str | None) -> tuple[int, ...]:
    """The same release, then the last of the nearest series, going up rather than down."""
    first, second, patch = numbers(version)
    if keep is None:
        return (-first, -second, -patch)
    step = (first - major(keep)) * 100 + second - numbers(keep)[1]
    return (numbers(version) != numbers(keep), step < 0, abs(step), -patch)


def _lacks_something(matrix: Matrix, row: TorchBuild, gpus: tuple[Gpu, ...]) -> bool:
    if row.backend != "cuda":
        return False
    cudnn = matrix.cudnn_release(row.cudnn)
    return any(
        matrix.missing_features(gpu, row.runtime or "")
        or (cudnn and sm(gpu.arch or "") < sm(cudnn.lowest_sm))
        for gpu in gpus
    )


def _pinned_by_others(snapshot: Snapshot) -> list[str]:
    """The releases that packages which do not move with it insist on."""
    packages = (
        each
        for each in state.environment_of(snapshot).packages
        if each.name not in COMPANIONS and each.active
    )
    pins = [
        match[1].rstrip(".")
        for each in packages
        for line in each.requires
        if (match := _EXACT_PIN.match(line))
    ]
    return pins + [
        minor_release(each.built_for)
        for each in snapshot.builds
        if each.built_for and each.host == "torch" and each.name not in COMPANIONS
    ]
