"""What the probes ask of a system."""

import abc
import os
from collections.abc import Mapping
from typing import Literal

from gpudoctor.catalog import Catalog
from gpudoctor.platforms import Platform
from gpudoctor.probes.libraries import system_libraries
from gpudoctor.probes.loader import LibrarySearch
from gpudoctor.snapshot import Compiler, Gap, Host, LibraryNeed, Snapshot, Toolkit
from gpudoctor.snapshot.jit import Tool


class SystemProbes(abc.ABC):
    """The defaults are those of a POSIX system with no GPU stack."""

    platform: Platform
    cuda_library = ""  # the driver's, by the name that loads it
    nvcc = "nvcc"
    python_names: tuple[str, ...] = ("python", "python3")
    program_suffix = ""  # what a shell adds to the name of a program
    vulkan_folders: tuple[str, ...] = ()  # they list its drivers; none where each GPU driver brings one
    container_engines: Mapping[str, str] = {}  # each path that shows one, with its kind

    @abc.abstractmethod
    def host(self) -> Host: ...

    def machine(self) -> str:
        return os.uname().machine

    def markers(self, python: str) -> dict[str, str]:
        return self.platform.markers(self.machine(), python)

    def registered_pythons(self) -> list[str]:
        """Interpreters that the system knows of apart from PATH, its default first."""
        return []

    def user_folder(self, kind: Literal["config", "data"], environ: Mapping[str, str]) -> str:
        """Where programs keep the user's settings or data."""
        default = {"config": ".config", "data": ".local/share"}[kind]
        return environ.get(f"XDG_{kind.upper()}_HOME") or os.path.expanduser(f"~/{default}")

    def cache_folder(self, program: str, environ: Mapping[str, str]) -> str:
        return f"{environ.get('XDG_CACHE_HOME') or os.path.expanduser('~/.cache')}/{program}"

    def is_anothers(self, path: str) -> bool:
        """Whether the file, or the link to it, belongs to neither the user nor root."""
        return not {os.lstat(path).st_uid, os.stat(path).st_uid} <= {0, os.geteuid()}

    def loader(self, environ: Mapping[str, str]) -> LibrarySearch:
        return LibrarySearch()

    def with_hardware(self, snapshot: Snapshot, loader: LibrarySearch, deadline: float) -> Snapshot:
        """Adds the GPUs and their drivers."""
        return snapshot

    def cuda_roots(self) -> list[str]:
        """The folders where installers put CUDA toolkits."""
        return []

    def application_folders(self) -> list[str]:
        """Where Ollama and llama.cpp may lie, apart from PATH."""
        return []

    def unit_folders(self) -> list[str]:
        """Those of systemd's services, the strongest first."""
        return []

    def rocm_roots(self) -> list[str]:
        """The folders where installers put ROCm, beyond Linux's own."""
        return []

    def system_libraries(
        self, loader: LibrarySearch, environ: Mapping[str, str], catalog: Catalog
    ) -> tuple[LibraryNeed, ...]:
        """Each major of cuDNN that a plain program could load."""
        return system_libraries(loader, catalog)

    def with_native_paths(self, snapshot: Snapshot) -> Snapshot:
        """Spells as the system does the paths that probes joined with slashes."""
        return snapshot

    def host_compilers(self, toolkit: Toolkit, deadline: float) -> tuple[Compiler, ...] | None:
        """None where the one that its nvcc would run does not tell its version."""
        return ()

    def tried_compilers(self, snapshot: Snapshot, deadline: float) -> dict[str, list[Tool]]:
        """The `compilers` for `with_jit`, from an environment whose builds are not read yet."""
        return {}

    def with_jit(self, snapshot: Snapshot, deadline: float, compilers: dict[str, list[Tool]]) -> Snapshot:
        """Adds what compiling at run time needs. `compilers` keeps their answers for the next call."""
        return snapshot

    def with_node(
        self, snapshot: Snapshot, catalog: Catalog, loader: LibrarySearch, counters: bool
    ) -> Snapshot:
        """Adds what matters to a job on several GPUs, with the ports' error `counters` if they are wanted."""
        return snapshot

    def blind_spots(self, snapshot: Snapshot) -> list[Gap]:
        """What this kind of machine does not show."""
        return []
