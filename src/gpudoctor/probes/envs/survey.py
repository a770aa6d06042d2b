"""A snapshot for each environment, kernel and application, from one probe of the machine."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from gpudoctor.catalog import Catalog
from gpudoctor.probes.amd.hip import hip_library
from gpudoctor.probes.applications.names import PROGRAMS
from gpudoctor.probes.collect import finished, probe
from gpudoctor.probes.disk import gap_if_unreadable
from gpudoctor.probes.envs.find import Found, check_folders, find_environments
from gpudoctor.probes.envs.kernels import Kernel
from gpudoctor.probes.envs.overrides import under_variables
from gpudoctor.probes.platforms import this_system
from gpudoctor.probes.python.builds import read_environment
from gpudoctor.probes.python.locate import UnreadableInterpreter, layout_without_running
from gpudoctor.probes.settings import with_settings
from gpudoctor.probes.tasks import Progress, Task
from gpudoctor.probes.variables import read_variables, steering_python_path
from gpudoctor.snapshot import Environment, Gap, Snapshot
from gpudoctor.snapshot.jit import Tool

_SEARCH_SHARE = 0.85  # of the time, so that a search which is cut short still hands in what it has


class Surveyed(NamedTuple):
    path: str
    kind: str
    snapshot: Snapshot
    name: str = ""  # a kernel's
    current: bool = False
    variables: tuple[str, ...] = ()  # those that a kernel sets


class Survey:
    """Probes the machine as it is made. Raises InputError for a folder that is not there."""

    def __init__(self, catalog: Catalog, folders: Sequence[str], timeout: float, identify: bool) -> None:
        check_folders(folders)
        self._catalog, self._timeout, self._identify = catalog, timeout, identify
        self._compilers: dict[str, list[Tool]] = {}
        started, gaps = time.monotonic(), list[Gap]()
        find = partial(find_environments, folders, os.environ, started + timeout * _SEARCH_SHARE, gaps)
        search = Task("Finding environments", find)
        self._whole = probe(catalog, None, timeout)
        self._machine = replace(self._whole, applications=(), containers=None)
        self._found, self._kernels = search.result(started + timeout, gaps) or ([], [])
        self.gaps = self._finished(
            Snapshot("probes", host=self._machine.host, gpus=(), gaps=tuple(gaps))
        ).gaps
        self.machine = self._finished(self._machine)

    def environments(self, progress: Progress | None = None) -> Iterator[Surveyed]:
        everything: list[Found | Kernel] = [*self._found, *self._kernels]
        for done, each in enumerate(everything):
            if progress:
                progress(done, len(everything), each.prefix if isinstance(each, Found) else each.folder)
            yield self._of_environment(each) if isinstance(each, Found) else self._of_kernel(each)

    def applications(self) -> Iterator[Surveyed]:
        """Those that `check` finds, and those inside conda's environments. Each is first in its snapshot."""
        listed = {each.program: each for each in self._whole.applications}
        for name, program in self._programs_of_conda():
            from gpudoctor.probes.applications.read import with_application

            for each in with_application(self._machine, self._catalog, name, program, None).applications:
                listed.setdefault(each.program, each)
        for each in listed.values():
            others = (other for other in self._whole.applications if other.name != each.name)
            snapshot = self._finished(replace(self._machine, applications=(each, *others)))
            yield Surveyed(snapshot.applications[0].program or each.name, "application", snapshot, each.name)
        if containers := self._whole.containers:
            snapshot = self._finished(replace(self._machine, containers=containers))
            names = dict.fromkeys(engine.name for engine in containers.engines)
            yield from (Surveyed(name, "containers", snapshot, name) for name in names)

    def _programs_of_conda(self) -> Iterator[tuple[str, str]]:
        prefixes = (found.prefix for found in self._found if os.path.isdir(f"{found.prefix}/conda-meta"))
        for prefix, (name, programs) in product(prefixes, PROGRAMS.items()):
            if program := next(filter(os.path.isfile, (f"{prefix}/bin/{each}" for each in programs)), None):
                yield name, program

    def _of_environment(self, found: Found) -> Surveyed:
        if found.python:
            snapshot = self._read(found.python, {})
        else:
            snapshot = self._with_gap(Gap(Gap.ENVIRONMENT, "its interpreter is gone", failed=True))
        environment = snapshot.environment or Environment()
        project = environment.project.tool if environment.project else ""
        kind = found.tool if found.tool == "ComfyUI" else project or found.tool or environment.kind or "venv"
        return Surveyed(self._shown(found.prefix), kind, self._finished(snapshot), current=found.current)

    def _of_kernel(self, kernel: Kernel) -> Surveyed:
        if not kernel.python:
            snapshot = self._with_gap(
                Gap("Kernel", kernel.damage or kernel.doubt, failed=bool(kernel.damage))
            )
        elif not os.path.isfile(kernel.python):
            snapshot = self._with_gap(Gap("Kernel", f"its interpreter {kernel.python} is gone", failed=True))
        else:
            snapshot = self._read(kernel.python, kernel.variables)
        name = self._shown(kernel.title or os.path.basename(kernel.folder))
        shown, variables = self._shown(kernel.folder), tuple(kernel.variables)
        return Surveyed(shown, "kernel", self._finished(snapshot), name, variables=variables)

    def _read(self, python: str, own: Mapping[str, str]) -> Snapshot:
        """Each has the whole timeout, so that one on a dead mount does not cost the others."""
        started, gaps = time.monotonic(), list[Gap]()
        read = partial(self._with_environment, python, own, started + self._timeout * _SEARCH_SHARE)
        return Task(Gap.ENVIRONMENT, read).result(started + self._timeout, gaps) or self._with_gap(*gaps)

    def _with_environment(self, python: str, own: Mapping[str, str], deadline: float) -> Snapshot:
        environ, system, gaps = {**os.environ, **own}, this_system(), list[Gap]()
        try:
            with gap_if_unreadable(Gap.ENVIRONMENT, gaps):
                layout = layout_without_running(python, environ)
                environment, unread = read_environment(self._catalog, layout, environ, deadline, False, None)
        except UnreadableInterpreter as error:  # Python 2, or a script: it may well work
            gaps.append(Gap(Gap.ENVIRONMENT, str(error)))
        if gaps:
            return self._with_gap(*gaps)
        machine = self._machine
        changed = [name for name in own if own[name] != os.environ.get(name)]
        variables = (
            (machine.variables or {}) | read_variables(environ) | steering_python_path(environment, environ)
        )
        snapshot = under_variables(machine, environ, changed)
        snapshot = replace(snapshot, environment=environment, variables=variables, gaps=machine.gaps + unread)
        if snapshot.amd.hip_start and hip_library(snapshot) != hip_library(machine):  # it brings its own
            snapshot = replace(snapshot, amd=replace(snapshot.amd, hip_start=None))
        snapshot = system.with_jit(snapshot, deadline, self._compilers)
        # With no toolkit, nvcc is not asked again, so a kernel's values never reach it.
        settings = with_settings(
            replace(snapshot, toolkits=None), self._catalog, system.loader(environ), deadline, environ
        )
        lookups = tuple(dict.fromkeys((*settings.lookups, *machine.lookups)))
        return replace(settings, toolkits=snapshot.toolkits, lookups=lookups)

    def _with_gap(self, *gaps: Gap) -> Snapshot:
        return replace(self._machine, gaps=(*self._machine.gaps, *gaps))

    def _finished(self, snapshot: Snapshot) -> Snapshot:
        return finished(snapshot, self._identify)

    def _shown(self, path: str) -> str:
        """As a snapshot would hold it."""
        holder = Snapshot("probes", host=self._machine.host, gpus=(), environment=Environment(prefix=path))
        return (self._finished(holder).environment or Environment()).prefix or ""
