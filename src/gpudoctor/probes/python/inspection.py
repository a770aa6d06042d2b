"""Finds the environment to inspect, and then reads it."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from gpudoctor.catalog import Catalog
from gpudoctor.probes.disk import gap_if_unreadable
from gpudoctor.probes.passed_over import passed_over
from gpudoctor.probes.python.distributions import distributions_in
from gpudoctor.probes.python.layout import Layout
from gpudoctor.probes.python.locate import UnreadableInterpreter, find_layout
from gpudoctor.probes.python.neighbours import neighbours_of
from gpudoctor.probes.python.second_reader import Reading, SecondReader, take_second_reader
from gpudoctor.probes.tasks import Progress
from gpudoctor.snapshot import Environment, Gap, Package


class Inspection:
    """Two steps, so that other probes can start after the first. Each ends by a monotonic deadline."""

    def __init__(
        self, catalog: Catalog, python: str | None, deep: bool = False, progress: Progress | None = None
    ) -> None:
        self._catalog, self._python, self._deep, self._progress = catalog, python, deep, progress
        self._layout: Layout | None = None
        self._reader: SecondReader | None = None
        self._gaps: list[Gap] = []

    def outline(self, deadline: float) -> Environment:
        """Where it is, and the names of its GPU packages. Raises InputError if `python` is no interpreter."""
        try:
            with gap_if_unreadable(Gap.ENVIRONMENT, self._gaps):
                self._layout = find_layout(self._python, os.environ, deadline)
                if self._layout:
                    self._start_reading(self._layout, deadline)
                    return replace(self._layout.environment, packages=tuple(self._listed(self._layout)))
                why = "no Python is active or on PATH; name one with --python"
                self._gaps.append(Gap(Gap.ENVIRONMENT, why))
        except UnreadableInterpreter as error:
            self._gaps.append(Gap(Gap.ENVIRONMENT, str(error), failed=True))
        return Environment()

    def read(self, deadline: float) -> tuple[Environment | None, tuple[Gap, ...]]:
        """The whole of the environment that `outline` found."""
        environment, unread = None, tuple[Gap, ...]()
        if self._layout:
            with gap_if_unreadable(Gap.ENVIRONMENT, self._gaps):
                found, unread = self._read(self._layout, deadline)
                neighbours = neighbours_of(found, self._catalog, os.environ) if self._python is None else ()
                environment = replace(found, neighbours=neighbours)
        passed = passed_over(os.environ, environment) if self._python is None else ()
        return environment, (*unread, *self._gaps, *passed)

    def _start_reading(self, layout: Layout, deadline: float) -> None:
        self._reader = None if self._deep else take_second_reader()  # it could not show its progress
        if self._reader:
            self._reader.ask(self._catalog, layout, deadline)

    def _listed(self, layout: Layout) -> Iterator[Package]:
        known = self._catalog.software
        for site in layout.path:
            with gap_if_unreadable(site, []):  # reading it says so
                for each in distributions_in(site, known.identify):
                    provides = known.provided_by(each.name)
                    yield Package(each.name, each.stated_version or "0", location=site, provides=provides)

    def _read(self, layout: Layout, deadline: float) -> Reading:
        if self._reader and (reading := self._reader.answer()):
            return reading
        from gpudoctor.probes.python.builds import read_environment

        return read_environment(self._catalog, layout, os.environ, deadline, self._deep, self._progress)
