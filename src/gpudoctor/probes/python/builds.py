"""Reads an environment, with the reader of every framework and companion."""

import importlib
import time
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from gpudoctor.catalog import Catalog
from gpudoctor.catalog.software import Software
from gpudoctor.probes.disk import gap_if_unreadable
from gpudoctor.probes.platforms import this_system
from gpudoctor.probes.python.context import Context
from gpudoctor.probes.python.layout import Layout
from gpudoctor.probes.python.others import read_others
from gpudoctor.probes.python.others_pins import pins_of
from gpudoctor.probes.tasks import Progress
from gpudoctor.snapshot import Build, Environment, Gap

# The module of frameworks/ for each software that has its own.
_READERS = {
    "bitsandbytes": "bitsandbytes",
    "ctranslate2": "ctranslate2",
    "cupy": "cupy",
    "jax": "jax",
    "llama-cpp-python": "llama_cpp",
    "onnxruntime": "onnxruntime",
    "tensorflow": "tensorflow",
    "tensorrt": "tensorrt",
    "torch": "torch",
}

_Reader = Callable[[Build, Context], Build | None]


def read_environment(
    catalog: Catalog,
    layout: Layout,
    environ: Mapping[str, str],
    deadline: float,
    deep: bool,
    progress: Progress | None,
) -> tuple[Environment, tuple[Gap, ...]]:
    """Reads it until the monotonic `deadline`."""
    context = Context(catalog, layout, environ)
    for build in _builds(context, deep, progress):
        if build:
            context.builds[build.name] = build
        if time.monotonic() > deadline:
            context.gaps.append(Gap("Python packages", "time ran out before all were read", failed=True))
            break
    packages, builds = context.inventory.packages(), _with_defects(context)
    silent = [build for build in builds if build.location and build.role == "framework" and not build.backend]
    gaps = [Gap(build.label, "its files do not say what it was built for") for build in silent] + context.gaps
    environment = replace(layout.environment, packages=packages, builds=builds)
    if packages and time.monotonic() < deadline:
        environment = replace(environment, pins=tuple(dict.fromkeys(pins_of(context))))
    if environment.project:
        from gpudoctor.probes.python.declarations import with_declarations

        environment = replace(environment, project=with_declarations(environment.project, catalog))
    return environment, tuple(dict.fromkeys(gaps))


def _with_defects(context: Context) -> tuple[Build, ...]:
    if not context.builds:
        return ()
    from gpudoctor.probes.python.defects import with_defects  # an environment with no build is spared this

    return tuple(with_defects(context))


def _builds(context: Context, deep: bool, progress: Progress | None) -> Iterator[Build | None]:
    for software in context.catalog.software.all():
        if software.kind != "application":
            yield _read(software, context)
    yield from read_others(context, deep, progress)


def _with_dlls(build: Build | None, context: Context) -> Build | None:
    if not (build and this_system().platform.loads_dlls):
        return build
    from gpudoctor.probes.dlls.frameworks import with_dlls  # other systems are spared the import

    return with_dlls(build, context)


def _reader(name: str) -> _Reader:
    """Only the readers of what is installed are imported."""
    module = importlib.import_module(f"gpudoctor.probes.python.frameworks.{_READERS.get(name, 'generic')}")
    read: _Reader = module.read
    return read


def _read(software: Software, context: Context) -> Build | None:
    """Its build, if it is installed. Of one with a file that cannot be read, only the name is known."""
    unknown = Build(
        software.name, "unknown", role="companion" if software.host else "framework", host=software.host
    )
    with gap_if_unreadable(software.name, context.gaps):
        if build := context.installed(unknown):
            return _with_dlls(_reader(software.name)(build, context), context)
        owner = context.owner(unknown)
        if owner and context.lost_module(unknown):
            distribution = owner.name if owner.name != software.name else None
            return replace(unknown, version=owner.version, distribution=distribution)
        if owner and (software.name in _READERS or not software.host):
            why = f"it is listed as installed, but has no {software.import_name} package"
            context.gaps.append(Gap(f"{owner.name} {owner.version}", why))
        return None
    return unknown
