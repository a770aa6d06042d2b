"""Files of a build that are no binaries, and seem to be lost. Imported only when one is absent or empty."""

import os
from collections.abc import Iterable, Iterator, Mapping

from gpudoctor.catalog.package_needs import PackageFile
from gpudoctor.probes import disk
from gpudoctor.probes.python.context import Context, assigned
from gpudoctor.probes.python.distributions import DistInfo, distributions_in
from gpudoctor.snapshot import Build
from gpudoctor.snapshot.defects import DamagedFile, Owner, Purpose

_SYSTEM_HEADERS = ("/usr/include", "/usr/local/include")


def lost_files(
    wheel: DistInfo, gone: Iterable[PackageFile], empty: Iterable[str], environ: Mapping[str, str]
) -> Iterator[DamagedFile]:
    """Those of them that had content when they were installed."""
    owner = wheel.record_owner
    if owner is None:
        return
    for row in gone:
        if _recorded_size(wheel, row.path) and not _compiler_has_another(row.path, environ):
            yield DamagedFile(f"{wheel.site}/{row.path}", "gone", row.needed_for, owner=owner)
    for path in empty:
        if size := _recorded_size(wheel, path.removeprefix(f"{wheel.site}/")):
            purpose: Purpose = "gpu" if path.endswith("/__init__.py") else "import"
            yield DamagedFile(path, "empty", purpose, recorded_size=size, owner=owner)


def _recorded_size(wheel: DistInfo, relative: str) -> int | None:
    """Not from `entries`, which parses all the record: a whole wheel may never have had the file."""
    line = f"\n{wheel.record}".partition(f"\n{relative},")[2].partition("\n")[0]
    return disk.integer(line.rpartition(",")[2])


def _compiler_has_another(path: str, environ: Mapping[str, str]) -> bool:
    if not path.endswith(".h"):
        return False
    folders = list(_SYSTEM_HEADERS)
    for name in ("CPATH", "C_INCLUDE_PATH"):
        folders += filter(None, environ.get(name, "").split(os.pathsep))
    return any(os.path.isfile(f"{folder}/{os.path.basename(path)}") for folder in folders)


def lost_backend_list(triton: Build, context: Context) -> Iterator[DamagedFile]:
    """Newer releases of Triton find their own backends through the entry points in their metadata."""
    source = disk.text(f"{triton.location}/backends/__init__.py")
    switch = "TRITON_BACKENDS_IN_TREE"
    if "entry_points()" not in source or (switch in source and context.environ.get(switch) == "1"):
        return
    everything = (each for site in context.inventory.path for each in distributions_in(site))
    if any("[triton.backends]" in disk.text(f"{each.info}/entry_points.txt") for each in everything):
        return
    if wheel := context.owner(triton):
        name, version, info, installer = wheel.name, wheel.version, wheel.info, wheel.installer
    else:
        name, version = _as_torch_asks(context), _version_of(triton)
        info = f"{os.path.dirname(triton.location or '')}/{name.replace('-', '_')}-{version}.dist-info"
        installer = "uv" if context.environment.installer == "uv" else "pip"
    if version and installer in ("pip", "uv"):
        yield DamagedFile(f"{info}/entry_points.txt", "gone", owner=Owner(name, version, installer))


def _as_torch_asks(context: Context) -> str:
    """PyTorch's own index has had it as pytorch-triton, triton-rocm and others."""
    torch = context.inventory.owner("torch")
    return next((name for name in torch.always_requires if "triton" in name), "triton") if torch else "triton"


def _version_of(triton: Build) -> str:
    return assigned(disk.text(f"{triton.location}/__init__.py"), "__version__") or ""
