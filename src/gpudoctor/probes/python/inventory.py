"""The packages of an environment that concern the GPU."""

import os
import re
import sys
from collections.abc import Iterator

from msgspec.structs import replace

from gpudoctor.probes.python import files
from gpudoctor.probes.python.distributions import CondaRecord, Distribution, conda_records, distributions_in
from gpudoctor.probes.python.layout import Layout
from gpudoctor.probes.python.owners import OWNER_NAMES, displaced, holds, is_cpu_only, provided_by
from gpudoctor.probes.python.requirements import Requirement
from gpudoctor.snapshot import LibraryFile, Package
from gpudoctor.snapshot.environment import Installer
from gpudoctor.versions import numbers

GPU_PACKAGE = re.compile(
    rf"{OWNER_NAMES}|(nvidia|cuda|rocm|amd-torch|jax-cuda\d+|jax-rocm\d+|tensorrt)-.+"
    r"|rocm|tensorrt|numba-cuda|faster-whisper"
)
_CONDA_PACKAGE = re.compile(
    r"(cuda|rocm|hip|pytorch)-.+|cudatoolkit(-dev)?|(lib)?cudnn|nccl|pytorch|libtorch|cpuonly|rocblas"
    r"|lib(cublas|cufft|curand|cusolver|cusparse|cufile|nvjitlink)"
)
_PACKAGE_STEMS = {
    "cudart": "cuda-runtime",
    "nvrtc": "cuda-nvrtc",
    "cupti": "cuda-cupti",
    "nvtoolsext": "nvtx",
}


def wheel_pattern(library: str) -> str:
    """Matches NVIDIA's wheels of a library: nvidia-cublas-cu12, and nvidia-cublas from CUDA 13."""
    return rf"nvidia-{_PACKAGE_STEMS.get(library, library)}(?:-cu(\d+))?"


class Inventory:
    def __init__(self, layout: Layout):
        self.path, self.prefix = layout.path, layout.environment.prefix or ""
        self.distributions = [each for site in self.path for each in distributions_in(site, GPU_PACKAGE)]
        self.conda = list(conda_records(self.prefix, _CONDA_PACKAGE))
        self._in_conda = layout.environment.kind == "conda"
        self._markers = _marker_variables(layout.environment.version or "")
        self._claims: dict[str, list[Distribution]] = {}
        for each in self.distributions:
            self._claims.setdefault(provided_by(each.name) or each.name, []).append(each)
        self._displaced = {
            loser
            for claim, rivals in self._claims.items()
            if rivals[1:]
            for loser in displaced(rivals, claim)
        }

    def owner(self, claim: str) -> Distribution | None:
        """The distribution that an import gets. Any other package is asked for by its own name."""
        return next((each for each in self._claims.get(claim, ()) if each not in self._displaced), None)

    def matching(self, pattern: str) -> list[Distribution]:
        named = re.compile(pattern).fullmatch
        return [each for each in self.distributions if named(each.name) and each not in self._displaced]

    def folder(self, module: str) -> str | None:
        """The folder of the package that `import module` would get."""
        owner = self.owner(module)
        checkout = owner.source_folder if owner else None
        for site in (*self.path, *((checkout, f"{checkout}/src", f"{checkout}/python") if checkout else ())):
            if os.path.isfile(f"{site}/{module}/__init__.py"):
                return f"{site}/{module}"
        return None

    def requirements(self, distribution: Distribution, *extras: str) -> list[Requirement]:
        """Those that apply here and name a GPU package."""
        settings = [{**self._markers, "extra": extra} for extra in ("", *extras)]
        listed = (each for each in distribution.requirements if extras or "extra ==" not in each.marker)
        named = (each for each in listed if GPU_PACKAGE.fullmatch(each.name))
        return [each for each in named if any(map(each.applies, settings))]

    def installer(self, distribution: Distribution) -> Installer:
        inside = self._in_conda and distribution.site.startswith(f"{self.prefix}/")
        return distribution.installer or (
            "pip" if distribution.source_folder else "conda" if inside else "system"
        )

    def wheel_folders(self) -> tuple[str, ...]:
        """The library folders of NVIDIA's and AMD's wheels, in the order of sys.path."""
        sites = dict.fromkeys(each.site for each in self.distributions)
        roots = [f"{site}/nvidia/{name}" for site in sites for name in sorted(files.names(f"{site}/nvidia"))]
        if self.matching("rocm-sdk-.+"):
            roots += [root for site in sites for root in files.matching(site, r"_rocm_sdk_\w+")]
        return tuple(filter(os.path.isdir, (f"{root}/lib" for root in roots)))

    def with_owner(self, copy: LibraryFile, library: str) -> LibraryFile:
        """Adds what the package that installed a library says of it."""
        site, inside, rest = copy.path.partition("/nvidia/")
        if inside:
            named, relative = re.compile(wheel_pattern(library)).fullmatch, f"nvidia/{rest}"
            wheels = [each for each in self.distributions if each.site == site and named(each.name)]
            listing = [each for each in wheels if f"{relative}," in each.record]
            for wheel in sorted(listing, key=self._displaced.__contains__):
                if len(listing) == 1 or holds(wheel, relative):
                    cuda = re.search(r"(?:-cu|nvidia/cu)(\d+)", f"{wheel.name} {relative}")
                    return replace(copy, owner=wheel.name, version=wheel.version, cuda=cuda and cuda[1])
        elif os.path.dirname(copy.path) == f"{self.prefix}/lib":
            for name in (f"lib{library}", f"cuda-{library}", library, "cudatoolkit"):
                if any(record.name == name for record in self.conda):
                    return replace(copy, owner=name)
        return copy

    def packages(self) -> tuple[Package, ...]:
        return (*map(self._package, self.distributions), *self._conda_packages())

    def _package(self, distribution: Distribution) -> Package:
        provides = provided_by(distribution.name)
        contested = len(self._claims[provides or distribution.name]) > 1
        # NVIDIA's wheels require only each other, and no rule asks.
        requirements = () if distribution.name.startswith("nvidia-") else self.requirements(distribution)
        return Package(
            name=distribution.name,
            version=distribution.version,
            installer=self.installer(distribution),
            location=distribution.site,
            requires=tuple(map(str, requirements)),
            provides=provides,
            active=distribution not in self._displaced and not self._behind_a_folder(distribution, provides),
            editable=bool(provides and distribution.source_folder),
            cpu_only=contested and is_cpu_only(distribution),
        )

    def _behind_a_folder(self, distribution: Distribution, provides: str | None) -> bool:
        """A package folder with no metadata, on PYTHONPATH for one, hides it too."""
        ahead = self.path[: self.path.index(distribution.site)] if provides else ()
        found = [site for site in ahead if os.path.isfile(f"{site}/{provides}/__init__.py")]
        return bool(found) and not distribution.source_folder

    def _conda_packages(self) -> Iterator[Package]:
        """Those that no dist-info stands for."""
        listed = {each.name for each in self.distributions if self.installer(each) == "conda"}
        for record in self.conda:
            if record.name == "pytorch":
                yield from () if "torch" in listed else self._replaced_torch(record)
            elif record.name not in listed:
                yield Package(record.name, record.version, "conda")

    def _replaced_torch(self, record: CondaRecord) -> Iterator[Package]:
        """pip removes conda's files to make room for its own, and conda still lists the package."""
        for each in self._claims.get("torch", ()):
            if each.site.startswith(f"{self.prefix}/"):
                cpu_only = not re.search("cuda|rocm|gpu", record.build)
                yield Package(
                    "torch", record.version, "conda", each.site, (), "torch", False, False, cpu_only
                )
                return


def _marker_variables(python: str) -> dict[str, str]:
    system = {"win32": "Windows", "darwin": "Darwin"}.get(sys.platform, "Linux")
    machine = os.environ.get("PROCESSOR_ARCHITECTURE", "") if sys.platform == "win32" else os.uname().machine
    return {
        "sys_platform": sys.platform,
        "os_name": os.name,
        "platform_system": system,
        "platform_machine": machine,
        "python_version": "{}.{}".format(*numbers(python, 2)),
        "python_full_version": python,
    }
