"""The inspected Python environment: its packages, their GPU builds and the libraries that those load."""

import functools
import re
from typing import Literal

from gpudoctor.snapshot.defects import Defects, Purpose
from gpudoctor.snapshot.defects import Installer as Installer
from gpudoctor.snapshot.record import VENDOR_OF, Record, Vendor

# How the loader comes to a file, in its order of search. "preload": the framework opens it by path first.
# The last three are Windows's. "beside": in the folder of python.exe, or of the file that asks.
Via = Literal[
    "LD_PRELOAD", "preload", "rpath", "LD_LIBRARY_PATH", "runpath", "cache", "default",
    "beside", "System32", "PATH",
]  # fmt: skip
# Why an environment is the one inspected. "running": gpudoctor runs in it. "registry": Windows lists it.
Choice = Literal["named", "running", "VIRTUAL_ENV", "CONDA_PREFIX", "project", "comfyui", "PATH", "registry"]


@functools.lru_cache(maxsize=4096)  # the same few are required by hundreds of packages
def package_name(name: str) -> str:
    """As `Package.name` holds it (PEP 503), without the cost of importing `packaging`."""
    return re.sub(r"[-_.]+", "-", name).lower()


class LibraryFile(Record, frozen=True):
    path: str  # as the loader names it, so its folder is the entry of the search path
    via: Via | None = None  # None: it is on no search path
    version: str | None = None
    cuda: str | None = None  # the CUDA major that it was built for: "12"
    soname: str | None = None  # its own, given where that is not the name it was asked by
    owner: str | None = None  # the pip or conda package that installed it
    lacks: tuple[str, ...] = ()  # a few symbols that the file which asks for it imports, and it does not have
    damaged: bool = False  # not a whole ELF file or DLL


class LibraryNeed(Record, frozen=True):
    """A GPU library that a build loads, and every copy that could answer."""

    name: str  # lower case: "cudnn", "cublas", "nvjitlink", "nccl", "amdhip64"
    soname: str
    needed_for: Purpose = "gpu"
    needed_by: str | None = None  # the file that asks for it
    minimum: str | None = None  # older copies fail
    copies: tuple[LibraryFile, ...] = ()  # in the loader's order: the first one loads
    # Copies in the environment or a toolkit that this build's search does not reach.
    elsewhere: tuple[LibraryFile, ...] = ()
    after_import: str | None = None  # importing this framework first loads `elsewhere[0]`, which then serves
    pinned: str | None = None  # what the build's metadata asks for; an older copy is not known to fail
    ignores_path: bool = False  # Windows: it is sought by Python's search, which does not read PATH


class Package(Record, frozen=True):
    """One installed distribution."""

    name: str  # normalised: "onnxruntime-gpu"
    version: str
    installer: Installer | None = None
    location: str | None = None  # the folder on sys.path that holds it
    requires: tuple[str, ...] = ()  # its Requires-Dist lines that apply here and name a GPU package
    provides: str | None = None  # the import or folder that it owns, where another package may own it too
    active: bool = True  # False: another owner overwrote it, or comes first on sys.path
    editable: bool = False
    cpu_only: bool = False  # its list of files has no GPU library; read only where it has a rival


AUTOLOAD_SWITCH = "TORCH_DEVICE_BACKEND_AUTOLOAD"


class Pin(Record, frozen=True):
    """What an installed package asks of the version of another."""

    by: str
    version: str  # its own
    name: str
    specifier: str  # "<2.15,>=2.4"
    came_with: str | None = None  # a GPU package that requires `by`, and may replace it as it moves
    autoloaded: bool = False  # `import torch` imports `by`; read only where it pins another series of torch

    def __str__(self) -> str:
        return f"{self.by} {self.version} requires {self.name}{self.specifier}"


class Build(Record, frozen=True):
    """What `import name` would get."""

    name: str  # as in compat/software.csv, or else its distribution's
    version: str  # with its local part where the files state one: "2.5.1+cu124"
    distribution: str | None = None  # where it is not `name`: "onnxruntime-gpu", "jax-cuda12-plugin"
    role: Literal["framework", "companion", "other"] = "framework"
    backend: Literal["cuda", "rocm", "cpu", "any", "other"] | None = None  # any: it adapts at run time
    runtime: str | None = None  # the CUDA or ROCm that it was built with: "12.4", or only "12"
    runtimes: tuple[str, ...] = ()  # where it ships one library for each of several (bitsandbytes)
    targets: tuple[str, ...] | None = None  # "sm_86", "sm_90a", "compute_90", "gfx1100"
    blas_targets: tuple[str, ...] | None = None  # ROCm: those that its rocBLAS has kernels for
    compiles_kernels: bool = False  # it generates its code at run time, so `targets` do not limit it
    compiles_on_use: bool = False  # it runs nvcc or hipcc (DeepSpeed)
    recalled: bool = False  # `targets` come from an unchecked row of compat/
    cudnn: str | None = None  # built against
    host: str | None = None  # the framework that a companion extends
    built_for: str | None = None  # the version of `host`, where the files state one
    missing_symbols: tuple[str, ...] = ()  # a few that it imports and the installed `host` lacks
    same_minor: bool = False  # its import insists on the host's CUDA minor, not only the major
    libraries: tuple[LibraryNeed, ...] = ()
    location: str | None = None
    origin: str | None = None  # where `targets` were read: "libtorch_python.so", "compat"
    defects: Defects = Defects()
    vc_runtime: tuple[LibraryNeed, ...] = ()  # Windows: msvcp140.dll, and any sibling that is absent

    @property
    def label(self) -> str:
        return f"{self.distribution or self.name} {self.version}".strip()

    @property
    def vendor(self) -> Vendor | None:
        return VENDOR_OF.get(self.backend or "")


class Declaration(Record, frozen=True):
    """A project's own entry for a package."""

    name: str
    group: str | None = None  # its dependency group; in pixi, its feature
    extra: str | None = None
    platform: str | None = None  # pixi's target
    conda: bool = False
    sourced: bool = False  # it names an index, an address or a path to take it from


class Project(Record, frozen=True):
    """The project whose tool manages an environment, and would undo what pip does there."""

    tool: Literal["uv", "poetry", "pixi"]
    file: str | None = None  # its pyproject.toml or pixi.toml; None: Poetry's project was not found
    environment: str | None = None  # pixi's name for it: "default"
    declared: tuple[Declaration, ...] | None = None  # only those that concern the GPU
    pythons: str | None = None  # those that it locks for, as written: ">=3.10", "^3.10"
    platforms: tuple[str, ...] = ()  # those that pixi locks for
    torch_indexes: tuple[str, ...] = ()  # its addresses of PyTorch's that it searches ahead of PyPI


class Neighbour(Record, frozen=True):
    """Another environment close at hand, which holds a GPU framework."""

    prefix: str
    frameworks: tuple[str, ...]


class Environment(Record, frozen=True):
    python: str | None = None
    version: str | None = None
    prefix: str | None = None
    kind: Literal["venv", "conda", "system"] | None = None
    installer: Installer | None = None  # what made it
    has_pip: bool | None = None
    uv_project: str | None = None  # the pyproject.toml that manages it
    externally_managed: bool = False  # PEP 668
    embedded: bool = False  # Windows's embeddable build, whose pip runs with -s
    packages: tuple[Package, ...] = ()  # only those that concern the GPU
    builds: tuple[Build, ...] = ()
    project: Project | None = None
    choice: Choice | None = None
    neighbours: tuple[Neighbour, ...] = ()
    pins: tuple[Pin, ...] = ()  # on GPU packages and a few others, besides those of `Package.requires`
    lacks_venv: bool = False  # the system manages it, and packages apart what `-m venv` needs

    def build(self, name: str) -> Build | None:
        return next((build for build in self.builds if build.name == name), None)
