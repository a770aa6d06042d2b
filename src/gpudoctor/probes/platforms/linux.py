"""Linux, with WSL."""

import os
import sys
from collections.abc import Mapping

from msgspec.structs import replace

from gpudoctor.catalog import Catalog
from gpudoctor.platforms import LINUX, platform_of
from gpudoctor.probes.compilers import read_compilers
from gpudoctor.probes.disk import entries
from gpudoctor.probes.loader import LibrarySearch, Loader
from gpudoctor.probes.network_files import RDMA_ADAPTERS
from gpudoctor.probes.platforms.interface import SystemProbes
from gpudoctor.probes.platforms.linux_host import read_linux_host
from gpudoctor.probes.workers.abi import LINUX_CUDA_LIBRARY
from gpudoctor.snapshot import Compiler, Gap, Host, Snapshot, Toolkit
from gpudoctor.snapshot.jit import Tool


class LinuxProbes(SystemProbes):
    platform = LINUX
    cuda_library = LINUX_CUDA_LIBRARY
    vulkan_folders = tuple(
        f"{parent}/vulkan/icd.d"
        for parent in ("/etc", "/usr/share", "/usr/local/share", "/run/opengl-driver/share")
    )
    container_engines: Mapping[str, str] = {
        "/usr/bin/dockerd": "dockerd",
        "/usr/sbin/dockerd": "dockerd",
        "/usr/local/bin/dockerd": "dockerd",
        "/usr/bin/docker": "docker-client",
        "/opt/docker-desktop": "docker-desktop",
        "/snap/bin/docker": "docker-snap",
        "/usr/bin/podman": "podman",
    }

    def host(self) -> Host:
        return read_linux_host()

    def loader(self, environ: Mapping[str, str]) -> LibrarySearch:
        return Loader(environ)

    def with_hardware(self, snapshot: Snapshot, loader: LibrarySearch, deadline: float) -> Snapshot:
        # The second reader needs only the loader, and is spared these.
        from gpudoctor.probes.amd.driver import read_amd
        from gpudoctor.probes.nvidia.driver import start_workers, with_nvidia
        from gpudoctor.probes.pci import read_bus

        host, workers = snapshot.host, start_workers(loader)
        bus, switches = (None, 0) if platform_of(host).windows_driver else read_bus(host.virtual)
        on_bus = replace(snapshot, gpus=bus)
        amd, amd_gpus = read_amd(host, on_bus.gpus_of("amd"))
        found = with_nvidia(on_bus, loader, workers, switches, deadline)
        gpus = (*found.gpus_of("nvidia"), *amd_gpus)
        # Only a bus that shows every GPU can prove that there is none.
        known = gpus or (bus is not None and not host.jetson)
        return replace(found, gpus=gpus if known else None, amd=amd)

    def cuda_roots(self) -> list[str]:
        parents = ("/usr/local", "/opt")
        return [
            *(
                f"{parent}/{name}"
                for parent in parents
                for name in entries(parent)
                if name.startswith("cuda")
            ),
            "/usr",
        ]

    def application_folders(self) -> list[str]:
        return [os.path.expanduser("~/llama.cpp/build/bin")]

    def unit_folders(self) -> list[str]:
        system = [
            f"{parent}/systemd/system" for parent in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
        ]
        return [*system, os.path.expanduser("~/.config/systemd/user")]

    def host_compilers(self, toolkit: Toolkit, deadline: float) -> tuple[Compiler, ...] | None:
        return read_compilers(toolkit, deadline)

    def tried_compilers(self, snapshot: Snapshot, deadline: float) -> dict[str, list[Tool]]:
        if not snapshot.packages:
            return {}
        from gpudoctor.probes.jit.survey import tried_compilers

        return tried_compilers(snapshot, deadline)

    def with_jit(self, snapshot: Snapshot, deadline: float, compilers: dict[str, list[Tool]]) -> Snapshot:
        if not (snapshot.builds or snapshot.toolkits):
            return snapshot
        from gpudoctor.probes.jit.survey import with_jit

        return with_jit(snapshot, deadline, compilers)

    def with_node(
        self, snapshot: Snapshot, catalog: Catalog, loader: LibrarySearch, counters: bool
    ) -> Snapshot:
        cards = [gpu for gpu in snapshot.gpus or () if "sysfs" in gpu.origins and not gpu.integrated]
        may_be_far = any(gpu.numa_node is not None for gpu in cards) and _is_pinned()
        if not (len(cards) > 1 or may_be_far or (cards and entries(RDMA_ADAPTERS))):
            return snapshot
        from gpudoctor.probes.node.survey import with_node

        return with_node(snapshot, catalog, loader, counters)

    def blind_spots(self, snapshot: Snapshot) -> list[Gap]:
        if snapshot.gpus is None:
            return [Gap("GPUs", "no PCI bus is visible here, and no driver lists any")]
        if any(gpu.link and not gpu.link.slot_width and not gpu.integrated for gpu in snapshot.gpus):
            return [
                Gap("PCIe slot", f"not visible {'under WSL2' if snapshot.host.wsl else 'from this machine'}")
            ]
        return []


def _is_pinned() -> bool:
    return sys.platform == "linux" and len(os.sched_getaffinity(0)) < (os.cpu_count() or 0)
