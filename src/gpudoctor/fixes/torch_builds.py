"""Chooses a published PyTorch build, and moves its companions with it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from gpudoctor.fixes import environment_state as state
from gpudoctor.fixes.change import Change, Transaction
from gpudoctor.fixes.installer import package_step
from gpudoctor.fixes.library_needs import bundled_needs
from gpudoctor.fixes.variables import assign
from gpudoctor.fixes.wanted_gpus import BUILD_IDS, Reach, reach, wanted_gpus, wanted_vendor
from gpudoctor.matrix import Matrix, TorchBuild
from gpudoctor.matrix.targets import sm
from gpudoctor.snapshot import STACK_NAMES, STACK_OF, Build, Gpu, Snapshot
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
    """Those with code for every GPU: first what runs on this driver and stays near `keep`, else the newest."""
    vendor = None if on_cpu else wanted_vendor(snapshot, "torch")
    gpus = wanted_gpus(snapshot, vendor)
    windows = snapshot.host.system == "windows"
    rows = (
        row for row in published(snapshot, matrix) if row.backend == (STACK_OF[vendor] if vendor else "cpu")
    )
    reaches = ((reach(matrix, row.as_build(windows), gpus, snapshot), row) for row in rows)
    pins, kit = _pinned_by_others(snapshot), snapshot.toolkit("cuda")
    compiles = kit and any(build.compiles_on_use for build in snapshot.builds)
    others = {
        major(each.runtime) for each in snapshot.frameworks if each.name != "torch" and each.backend == "cuda"
    }

    def cost(pair: tuple[Reach, TorchBuild]) -> tuple[object, ...]:
        row = pair[1]
        cuda = row.runtime if row.backend == "cuda" else None
        return (
            pair[0],
            any(numbers(row.version, pin.count(".") + 1) != numbers(pin, pin.count(".") + 1) for pin in pins),
            bool(kit and compiles) and major(cuda) != major(kit and kit.version),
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


def replacements(snapshot: Snapshot, matrix: Matrix) -> Iterator[Change]:
    old = state.environment_of(snapshot).build("torch")
    present = installed_torch(snapshot, matrix)
    owners = [each for each in state.environment_of(snapshot).packages if each.provides == "torch"]
    if present and (
        present.extra or owners[1:] or set((old and old.targets) or ()) != set(present.targets or ())
    ):
        present = None  # installing it again would change something
    rows = (row for _, row in ranked(snapshot, matrix, old.version if old else None) if row is not present)
    for row in varied(rows):
        yield install_torch(snapshot, matrix, row)


def varied(rows: Iterable[TorchBuild]) -> Iterator[TorchBuild]:
    """Of builds alike in runtime major and targets only the best two, so that each try can teach something."""
    seen: Counter[object] = Counter()
    for row in rows:
        kind = (major(row.runtime), row.targets)
        seen[kind] += 1
        if seen[kind] <= 2:
            yield row


def install_torch(
    snapshot: Snapshot, matrix: Matrix, row: TorchBuild, also: Mapping[str, str] | None = None
) -> Change:
    """With the companions that are installed, and those of `also`, each with a wanted version if any."""
    also = also or {}
    environment = state.environment_of(snapshot)
    names = [name for name in COMPANIONS if name in also or _moves(environment.build(name), row)]
    companions = [build for name in names if (build := companion_of(matrix, row, name, also.get(name, "")))]
    build = row.as_build(snapshot.host.system == "windows")
    if row.extra:
        build = replace(build, targets=tuple(_archs(snapshot)), blas_targets=None)
    requirements = tuple(requirement_for(snapshot, row, each) for each in (build, *companions))
    remove = (*state.in_the_way(snapshot, requirements, ("torch",)), *_leftovers(snapshot, row))
    transaction = Transaction(requirements, remove, index_of(snapshot, row))
    with_others = (
        f", with {' and '.join(f'{each.name} {state.public(each.version)}' for each in companions)}"
        * bool(companions)
    )
    step = package_step(
        snapshot, f"Install torch {row.label} ({runtime_name(row)}){with_others}", transaction
    )

    after = state.without_packages(_with_fixed_hosts(snapshot), (*remove, "triton"))
    if row.backend == "cuda":
        build = replace(build, libraries=bundled_needs(after, build, row.cudnn))
        after = state.with_cudnn_wheel(after, row.cudnn, major(row.runtime)) if row.cudnn else after
    for each in (build, *companions):
        after = state.with_build(after, each)
    change = Change((step,), after, BUILD_IDS)
    overrides = [name for name in snapshot.variables or () if name.startswith("HSA_OVERRIDE_GFX_VERSION")]
    if row.backend == "rocm" and overrides:  # it has code for the true targets
        return change.then(assign(after, dict.fromkeys(overrides), f"Unset {' and '.join(overrides)}"))
    return change


def runtime_name(row: TorchBuild) -> str:
    return f"{STACK_NAMES[row.backend]} {row.runtime}" if row.runtime else "CPU only"


def index_of(snapshot: Snapshot, row: TorchBuild) -> str | None:
    on_pypi = row.backend == "cpu" if snapshot.host.system == "windows" else row.pypi_default
    return None if on_pypi else row.index_url


def requirement_for(snapshot: Snapshot, row: TorchBuild, build: Build) -> str:
    """The local version makes pip replace another variant of the same release. PyPI's wheels have none."""
    split = row.extra and build.name in ("torch", "torchvision")
    extras = ",".join((row.extra or "").replace("{arch}", arch) for arch in _archs(snapshot)) if split else ""
    version = build.version if index_of(snapshot, row) else state.public(build.version)
    return f"{build.name}{f'[{extras}]' if extras else ''}=={version}"


def companion_of(matrix: Matrix, row: TorchBuild, name: str, wanted: str = "") -> Build | None:
    """The release that was published beside this build."""
    versions = [each for each in getattr(row, name) if not wanted or f"{each}.".startswith(f"{wanted}.")]
    if not versions or (name == "xformers" and row.backend != "cuda"):
        return None
    if name == "torchaudio":  # it stopped at a release of its own, which lacks the later variants
        exists = (
            matrix.torch_build(f"{versions[0]}+{row.variant}", row.machine)
            or (len(versions) == 1
            and numbers(versions[0], 2) == numbers(row.version, 2))
        )
        version = f"{versions[0]}+{row.variant}" if exists else versions[-1]
    else:
        version = f"{versions[0]}+{row.variant}" if name == "torchvision" else versions[-1]
    return Build(name, version, role="companion", backend=row.backend, runtime=row.runtime, host="torch")


def _moves(companion: Build | None, row: TorchBuild) -> bool:
    """An xformers in pure Python may stay."""
    return companion is not None and not (
        companion.backend in (None, "any") and companion.version in row.xformers
    )


def _archs(snapshot: Snapshot) -> list[str]:
    return list(dict.fromkeys(gpu.arch or "" for gpu in wanted_gpus(snapshot, "amd")))


def _leftovers(snapshot: Snapshot, row: TorchBuild) -> tuple[str, ...]:
    """What the old build brought, and the new one's requirements would overwrite under another name."""
    environment = state.environment_of(snapshot)
    old = environment.build("torch")
    other_stack = old is not None and (old.backend != row.backend or row.backend == "rocm")
    tritons = tuple(each.name for each in environment.packages if each.provides == "triton" and other_stack)
    return (*tritons, *(state.clashing_wheels(snapshot, major(row.runtime)) if row.backend == "cuda" else ()))


def _with_fixed_hosts(snapshot: Snapshot) -> Snapshot:
    """An extension that loads today was compiled for today's torch, whether or not its files say so."""
    environment = state.environment_of(snapshot)
    old = environment.build("torch")

    def fix(build: Build) -> Build:
        compiled = build.host == "torch" and build.backend in ("cuda", "rocm") and not build.missing_symbols
        return (
            replace(build, built_for=minor_release(old.version))
            if old and compiled and not build.built_for
            else build
        )

    builds = tuple(fix(build) for build in environment.builds if build.name != "triton")
    return replace(snapshot, environment=replace(environment, builds=builds))
