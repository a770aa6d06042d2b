"""The packages of an environment that concern the GPU."""

import functools
import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpudoctor.catalog.libraries import Library
from gpudoctor.catalog.software import KnownSoftware
from gpudoctor.probes import disk
from gpudoctor.probes.platforms import this_system
from gpudoctor.probes.python.dependencies import Dependency, that_apply
from gpudoctor.probes.python.distributions import (
    CondaRecord,
    DistInfo,
    conda_records,
    distributions_in,
    first_on,
)
from gpudoctor.probes.python.layout import Layout
from gpudoctor.probes.python.owners import as_installed_by, displaced, holds, is_cpu_only
from gpudoctor.snapshot import Gap, LibraryFile, Package
from gpudoctor.snapshot.environment import Installer


class Inventory:
    """Its questions raise OSError where a file that would answer them cannot be read."""

    def __init__(self, known: KnownSoftware, layout: Layout, gaps: list[Gap]):
        self._known, self._gaps, self._environment = known, gaps, layout.environment
        self.prefix = layout.environment.prefix or ""
        self.path: list[str] = []
        self.distributions: list[DistInfo] = []
        for site in layout.path:
            with disk.gap_if_unreadable("Python packages", gaps):
                self.distributions += distributions_in(site, known.identify)
                self.path.append(site)
        self.conda = list(conda_records(self.prefix, known.identify_conda))
        self._claims: dict[str, list[DistInfo]] = {}
        for distribution in self.distributions:
            self._claims.setdefault(self._claim(distribution), []).append(distribution)
        self.dependencies = functools.cache(self._dependencies)
        self._displaced = functools.cache(lambda claim: displaced(self._claims[claim], claim))

    @functools.cached_property
    def everything(self) -> list[DistInfo]:
        """Of every name, known or not, the distribution that comes first on the import path."""
        return first_on(self.path)

    def _claim(self, distribution: DistInfo) -> str:
        return self._known.provided_by(distribution.name) or distribution.name

    def is_active(self, distribution: DistInfo) -> bool:
        claim = self._claim(distribution)
        return len(self._claims.get(claim, ())) < 2 or distribution not in self._displaced(claim)

    def owner(self, claim: str) -> DistInfo | None:
        """The distribution that an import gets. Any other package is asked for by its own name."""
        return next(filter(self.is_active, self._claims.get(claim, ())), None)

    def matching(self, pattern: str) -> list[DistInfo]:
        named = re.compile(pattern).fullmatch
        return [found for found in self.distributions if named(found.name) and self.is_active(found)]

    def folder(self, module: str) -> str | None:
        """The folder of the package that `import module` would get."""
        owner = self.owner(module)
        checkout = owner.source_folder if owner else None
        sources = (checkout, f"{checkout}/src", f"{checkout}/python") if checkout else ()
        folders = (f"{site}/{module}" for site in (*self.path, *sources))
        return next((folder for folder in folders if disk.is_file(f"{folder}/__init__.py")), None)

    def _dependencies(self, distribution: DistInfo, *extras: str) -> list[Dependency]:
        """Those that apply here and name a GPU package."""
        lines = [
            (name, rest)
            for name, rest in distribution.requires
            if (extras or "extra ==" not in rest) and self._known.identify(name)
        ]
        return list(that_apply(lines, this_system().markers(self._environment.version or ""), extras))

    def installer(self, distribution: DistInfo) -> Installer:
        if distribution.installer or distribution.source_folder:
            return distribution.installer or "pip"
        inside = self._environment.kind == "conda" and distribution.site.startswith(f"{self.prefix}/")
        return "conda" if inside else "system"

    def wheel_folders(self) -> tuple[str, ...]:
        """The library folders of NVIDIA's and AMD's wheels, in the order of sys.path."""
        sites = dict.fromkeys(distribution.site for distribution in self.distributions)
        roots = [f"{site}/nvidia/{name}" for site in sites for name in disk.names(f"{site}/nvidia")]
        if self.matching("rocm-sdk-.+"):
            roots += [root for site in sites for root in disk.matching(site, r"_rocm_sdk_\w+")]
        return tuple(filter(disk.names, (f"{root}/lib" for root in roots)))

    def with_owner(self, copy: LibraryFile, library: Library) -> LibraryFile:
        """Adds what the package that installed a library says of it."""
        site, inside, rest = copy.path.partition("/nvidia/")
        if inside:
            relative = f"nvidia/{rest}"
            wheels = [
                wheel for wheel in self.distributions if wheel.site == site and library.is_wheel(wheel.name)
            ]
            listing = [wheel for wheel in wheels if f"{relative}," in wheel.record]
            for wheel in sorted(listing, key=self.is_active, reverse=True):
                if len(listing) == 1 or holds(wheel, relative):
                    return as_installed_by(wheel, copy, relative)
        elif os.path.dirname(copy.path) == f"{self.prefix}/lib":
            for name in (f"lib{library.name}", f"cuda-{library.name}", library.name, "cudatoolkit"):
                if any(record.name == name for record in self.conda):
                    return replace(copy, owner=name)
        return copy

    def packages(self) -> tuple[Package, ...]:
        packages = [self._package(distribution) for distribution in self.distributions]
        return (*packages, *self._conda_packages(packages))

    def _package(self, distribution: DistInfo) -> Package:
        """Describes it. Where a record cannot be read, only its name and place are known."""
        name, site = distribution.name, distribution.site
        provides, row = self._known.provided_by(name), self._known.identify(name)
        contested = len(self._claims[provides or name]) > 1
        with disk.gap_if_unreadable(name, self._gaps):
            # NVIDIA's wheels require only each other, and no rule asks.
            dependencies = () if name.startswith("nvidia-") else self.dependencies(distribution)
            return Package(
                name=name,
                version=distribution.version,
                installer=self.installer(distribution),
                location=site,
                requires=tuple(needed.text for needed in dependencies),
                provides=provides,
                active=self.is_active(distribution) and not self._behind_a_folder(distribution, provides),
                editable=bool(provides and distribution.source_folder),
                cpu_only=bool(contested and row and is_cpu_only(distribution, row, self._known)),
            )
        return Package(name, distribution.stated_version or "unknown", location=site)

    def _behind_a_folder(self, distribution: DistInfo, provides: str | None) -> bool:
        """A package folder with no metadata, on PYTHONPATH for one, hides it too."""
        ahead = self.path[: self.path.index(distribution.site)] if provides else ()
        found = [site for site in ahead if os.path.isfile(f"{site}/{provides}/__init__.py")]
        return bool(found) and not distribution.source_folder

    def _conda_packages(self, others: list[Package]) -> Iterator[Package]:
        """Those that no dist-info stands for."""
        listed = {package.name for package in others if package.installer in ("conda", None)}
        for record in self.conda:
            row = self._known.identify_conda(record.name)
            name = (row and row.software) or record.name
            if name in listed:
                continue
            if name == record.name:
                yield Package(name, record.version, "conda")
            else:
                yield from self._replaced(name, record, others)

    def _replaced(self, name: str, record: CondaRecord, others: list[Package]) -> Iterator[Package]:
        """pip removes conda's files to make room for its own, and conda still lists the package."""
        provides = self._known.provided_by(name)
        for package in others:
            if package.provides == provides and (package.location or "").startswith(f"{self.prefix}/"):
                cpu_only = not re.search("cuda|rocm|gpu", record.build)
                yield Package(
                    name,
                    record.version,
                    "conda",
                    package.location,
                    provides=provides,
                    active=False,
                    cpu_only=cpu_only,
                )
                return
