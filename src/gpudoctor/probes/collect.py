"""Runs every probe under one deadline, and assembles the snapshot."""

import os
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from gpudoctor.catalog import Catalog
from gpudoctor.probes.amd.hip import with_hip
from gpudoctor.probes.amd.installs import read_rocm_installs
from gpudoctor.probes.applications.find import with_applications
from gpudoctor.probes.containers import with_containers
from gpudoctor.probes.disk import gap_if_unreadable
from gpudoctor.probes.folder_files import folder_files
from gpudoctor.probes.loader import LibrarySearch
from gpudoctor.probes.nvidia.toolkits import read_cuda_toolkits
from gpudoctor.probes.platforms import this_system
from gpudoctor.probes.python.inspection import Inspection
from gpudoctor.probes.settings import with_culprits, with_settings
from gpudoctor.probes.tasks import Progress, Task
from gpudoctor.probes.variables import read_variables, steering_python_path
from gpudoctor.snapshot import Gap, Snapshot
from gpudoctor.snapshot.privacy import map_text, redact
from gpudoctor.snapshot.storage import legible

# Children get this share of the time, so that their silence is still recorded before the deadline.
_CHILD_SHARE = 0.85


def collect(
    catalog: Catalog,
    python: str | None = None,
    timeout: float = 10.0,
    deep: bool = False,
    identify: bool = False,
    progress: Progress | None = None,
    counters: bool = False,
    meanwhile: Callable[[Snapshot], object] | None = None,
) -> Snapshot:
    inspection = Inspection(catalog, python, deep, progress)
    return finished(probe(catalog, inspection, timeout, counters, meanwhile), identify)


def probe(
    catalog: Catalog,
    inspection: Inspection | None,
    timeout: float,
    counters: bool = False,
    meanwhile: Callable[[Snapshot], object] | None = None,
) -> Snapshot:
    """The machine with the environment of the `inspection`, if any. Nothing is redacted yet.

    `meanwhile` gets what is known once the toolkits are read, while children do the rest.
    """
    started = time.monotonic()
    deadline, patience = started + timeout, started + timeout * _CHILD_SHARE
    system = this_system()
    bare = snapshot = Snapshot("probes", host=system.host(), variables=read_variables(os.environ))
    gaps: list[Gap] = []
    if system.platform.has_gpu_stack:
        loader = system.loader(os.environ)
        drivers = Task("GPUs and drivers", lambda: system.with_hardware(bare, loader, patience))
        software = _with_software(bare, catalog, loader, inspection, (deadline, patience), gaps, meanwhile)
        hardware = drivers.result(deadline, gaps) or bare
        joined = replace(
            software,
            gpus=hardware.gpus,
            nvidia=hardware.nvidia,
            amd=hardware.amd,
            gaps=hardware.gaps + software.gaps,
        )
        snapshot = Task("Starting HIP", lambda: with_hip(joined, patience)).result(deadline, gaps) or joined
        snapshot = with_culprits(snapshot)
        programs = Task("Applications", partial(_with_programs, snapshot, catalog))
        snapshot = programs.result(deadline, gaps) or snapshot
        node = Task("Topology and adapters", partial(system.with_node, snapshot, catalog, loader, counters))
        snapshot = node.result(deadline, gaps) or snapshot
    return replace(snapshot, gaps=(*snapshot.gaps, *gaps))


def _with_software(
    bare: Snapshot,
    catalog: Catalog,
    loader: LibrarySearch,
    inspection: Inspection | None,
    deadlines: tuple[float, float],
    gaps: list[Gap],
    meanwhile: Callable[[Snapshot], object] | None,
) -> Snapshot:
    """The toolkits and compilers need only the environment's outline, so they are probed as it is read."""
    system, (deadline, patience) = this_system(), deadlines
    outline = packages = None
    if inspection:
        outline = Task(Gap.ENVIRONMENT, partial(inspection.outline, patience)).result(deadline, gaps)
        packages = outline and Task(Gap.ENVIRONMENT, partial(inspection.read, patience))
    outlined = replace(bare, environment=outline)
    toolkits = Task("Toolkits", partial(_with_toolkits, outlined, catalog, loader, patience))
    outlined = toolkits.result(deadline, gaps) or outlined
    if meanwhile:
        meanwhile(outlined)
    trials = Task("Compilers", partial(system.tried_compilers, outlined, patience))
    environment, unread = (packages and packages.result(deadline, gaps)) or (None, ())
    variables = (bare.variables or {}) | steering_python_path(environment, os.environ)
    software = replace(outlined, environment=environment, variables=variables, gaps=unread + outlined.gaps)
    settings = Task("Variables", partial(with_settings, software, catalog, loader, patience, os.environ))
    software = settings.result(deadline, gaps) or software
    compilers = trials.result(deadline, []) or {}  # what it has not tried, the next step does
    jit = Task("Compiling at run time", partial(system.with_jit, software, patience, compilers))
    return jit.result(deadline, gaps) or software


def finished(snapshot: Snapshot, identify: bool) -> Snapshot:
    """As it is judged and shown: with this system's blind spots and spelling, and without the user's name."""
    system = this_system()
    snapshot = replace(snapshot, gaps=(*snapshot.gaps, *system.blind_spots(snapshot)))
    snapshot = system.with_native_paths(snapshot)
    return map_text(snapshot if identify else redact(snapshot), legible)


def _with_programs(snapshot: Snapshot, catalog: Catalog) -> Snapshot:
    return with_containers(with_applications(snapshot, catalog))


def _with_toolkits(snapshot: Snapshot, catalog: Catalog, loader: LibrarySearch, deadline: float) -> Snapshot:
    cuda, gaps = read_cuda_toolkits(catalog, loader, snapshot.environment, deadline)
    toolkits = (*cuda, *read_rocm_installs(snapshot.environment))
    with gap_if_unreadable("The system's cuDNN", gaps):
        snapshot = replace(snapshot, libraries=this_system().system_libraries(loader, os.environ, catalog))
    found = replace(snapshot, toolkits=toolkits, gaps=(*snapshot.gaps, *gaps, *folder_files(loader)))
    return _with_compilers(found, deadline)


def _with_compilers(snapshot: Snapshot, deadline: float) -> Snapshot:
    toolkit = snapshot.toolkit("cuda")
    if not (toolkit and toolkit.compiler):
        return snapshot
    if (compilers := this_system().host_compilers(toolkit, deadline)) is not None:
        return replace(snapshot, compilers=compilers)
    return replace(snapshot, gaps=(*snapshot.gaps, Gap("Host compiler", "it does not tell its version")))
