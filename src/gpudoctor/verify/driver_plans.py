"""The trials that need nothing but the driver."""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from gpudoctor.probes.amd.hip import hip_library
from gpudoctor.probes.loader import Loader
from gpudoctor.snapshot import Snapshot, Vendor
from gpudoctor.snapshot.privacy import expand
from gpudoctor.snapshot.trials import DRIVER, Device
from gpudoctor.verify import links
from gpudoctor.verify.plan import Plan, Step
from gpudoctor.verify.worker.kernels import CUDA_FOR_PTX, KERNELS, Kernel, kernels_for
from gpudoctor.versions import from_cuda_number

ALL_PAIRS_UP_TO = 8
_HIP_SONAMES = ("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5")


class Runtime(msgspec.Struct, frozen=True):
    """A vendor's library, and what it said when it started."""

    vendor: Vendor
    library: str
    devices: tuple[Device, ...] = ()
    version: int = 0

    def plan(self, *steps: Step) -> Plan:
        suspects = ("CUDA_DISABLE_PTX_JIT", "LD_PRELOAD", "LD_LIBRARY_PATH")
        # Without the cache, the driver compiles our kernels afresh and writes nothing to the home folder.
        return Plan(DRIVER, self.vendor, steps, variables={"CUDA_CACHE_DISABLE": "1"}, suspects=suspects)

    def step(self, name: str, function: str, *devices: Device, vital: bool = False, **more: object) -> Step:
        indices = dict(zip(("device", "receiver"), (device.index for device in devices), strict=False))
        arguments = {"vendor": self.vendor, "library": self.library, **indices, **more}
        return Step(name, function, arguments, devices, vital)


def libraries(vendor: Vendor, snapshot: Snapshot) -> list[str]:
    """Those to try, the first choice first. HIP may come with a framework, with ROCm or with the system."""
    if vendor == "nvidia":
        system32 = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
        return [os.path.join(system32, "nvcuda.dll") if sys.platform == "win32" else "libcuda.so.1"]
    loader = Loader(os.environ)
    chosen = (hip_library(snapshot), hip_library(replace(snapshot, environment=None)))
    paths = [expand(path) for path in chosen if path]
    paths += [copy.path for soname in _HIP_SONAMES for copy in loader.find(soname)[:1]]
    return list({os.path.realpath(path): path for path in paths}.values())


def gpu_plan(runtime: Runtime, device: Device, snapshot: Snapshot) -> Plan:
    steps = [runtime.step("context", "gpu.context", device, vital=True)]
    steps += [_kernel_step(runtime, device, kernel) for kernel in kernels_for(device.arch)]
    gpu = links.gpu_at(device, snapshot)
    if not (gpu and gpu.integrated):
        for name, to_device in (("host-to-device", True), ("device-to-host", False)):
            steps.append(
                runtime.step(name, "copies.link", device, to_device=to_device, top_gen=links.top_gen(gpu))
            )
    return runtime.plan(*steps, runtime.step("memory", "copies.memory", device))


def peer_plan(runtime: Runtime, devices: Sequence[Device]) -> Plan:
    return runtime.plan(*(runtime.step("peer", "copies.peer", *pair) for pair in _pairs(devices)))


def _kernel_step(runtime: Runtime, device: Device, kernel: Kernel) -> Step:
    needed = CUDA_FOR_PTX.get(kernel.ptx, 0)
    if runtime.version < needed:
        why = f"it needs a driver for CUDA {from_cuda_number(needed)}"
        return Step(kernel.name, "outcomes.skip", {"why": why}, (device,))
    return runtime.step(
        kernel.name, "gpu.kernel", device, vital=kernel.name == "kernel", number=KERNELS.index(kernel)
    )


def _pairs(devices: Sequence[Device]) -> Iterator[tuple[Device, Device]]:
    """Every pair, or a ring where partitions would make thousands."""
    if len(devices) <= ALL_PAIRS_UP_TO:
        return itertools.combinations(devices, 2)
    return itertools.pairwise([*devices, devices[0]])
