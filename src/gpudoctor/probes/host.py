"""The operating system, and the kind of machine that it runs on."""

import contextlib
import os
import re
import shutil
import sys
from os.path import exists

from gpudoctor.probes.sysfs import entries, integer, read, read_bytes, read_int
from gpudoctor.snapshot import HOME_VARIABLES, Environment, Host
from gpudoctor.snapshot.host import Container, Slurm

_VARIABLES = {
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES", "LD_LIBRARY_PATH",
    "LD_PRELOAD", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "TORCH_CUDA_ARCH_LIST",
    "PYTORCH_ROCM_ARCH", "JAX_PLATFORMS", "BNB_CUDA_VERSION", "HSA_ENABLE_DXG_DETECTION",
    *HOME_VARIABLES["cuda"], *HOME_VARIABLES["rocm"],
}  # fmt: skip
_LAPTOP_CHASSIS = (8, 9, 10, 14, 30, 31, 32)  # SMBIOS: portable, laptop, notebook, tablet and their kin
_CLOUD_KERNEL = re.compile(r"-(aws|azure|gcp|gke|oracle|kvm)\b|\.amzn|-cloud-")
_SLURM_GPU_VARIABLES = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")


def read_variables() -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name in _VARIABLES or name.startswith("HSA_OVERRIDE_GFX_VERSION")
    }


def steering_python_path(environment: Environment | None) -> dict[str, str]:
    """PYTHONPATH, only where it leads to a GPU package: otherwise it is none of our business."""
    value = os.environ.get("PYTHONPATH", "")
    folders = {os.path.realpath(folder) for folder in value.split(os.pathsep) if folder}
    packages = environment.packages if environment and folders else ()
    leads = any(package.location and os.path.realpath(package.location) in folders for package in packages)
    return {"PYTHONPATH": value} if leads else {}


def read_host() -> Host:
    if sys.platform == "win32":
        processor = os.environ.get("PROCESSOR_ARCHITECTURE", "")
        machine = {"AMD64": "x86_64", "ARM64": "aarch64"}.get(processor)
        return Host(system="windows", machine=machine, name=os.environ.get("COMPUTERNAME"))
    system = os.uname()
    if system.sysname == "Darwin":
        return Host(system="macos", machine=system.machine, kernel=system.release, name=system.nodename)
    return _linux(system.release, system.machine, system.nodename)


def _linux(kernel: str, machine: str, name: str) -> Host:
    release = _os_release()
    modules = f"/lib/modules/{kernel}"
    tegra = re.match(r"# R(\d+) .*?REVISION: ([\d.]+)", read("/etc/nv_tegra_release") or "")
    # The first processor's flags are enough, and the kernel takes long to describe hundreds.
    hypervisor = b" hypervisor" in (read_bytes("/proc/cpuinfo", 4096) or b"")
    return Host(
        system="linux",
        machine=machine,
        distro=release.get("ID"),
        distro_like=tuple(release.get("ID_LIKE", "").split()),
        distro_version=release.get("VERSION_ID"),
        kernel=kernel,
        glibc=_glibc(),
        wsl=1 if kernel.endswith("-Microsoft") else 2 if _is_wsl2(kernel) else 0,
        container=_container(),
        slurm=_slurm(),
        jetson=f"{tegra[1]}.{tegra[2]}" if tegra else "",
        virtual=hypervisor or bool(_CLOUD_KERNEL.search(kernel)),
        laptop=read_int("/sys/class/dmi/id/chassis_type") in _LAPTOP_CHASSIS,
        enforces_signatures=_enforces_signatures(),
        kernel_modules_removed=bool(entries("/lib/modules")) and not exists(modules),
        nomodeset="nomodeset" in (read("/proc/cmdline") or "").split(),
        uptime_s=integer((read("/proc/uptime") or "").partition(".")[0]),
        suspends=read_int("/sys/power/suspend_stats/success"),
        shm_mib=_shm_mib(),
        name=name,
    )


def _os_release() -> dict[str, str]:
    text = read("/etc/os-release") or read("/usr/lib/os-release") or ""
    pairs = (line.partition("=") for line in text.splitlines())
    return {key: value.strip("\"'") for key, _, value in pairs}


def _glibc() -> str | None:
    with contextlib.suppress(OSError, ValueError):  # musl has no such name
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    return None


def _is_wsl2(kernel: str) -> bool:
    """A custom kernel can have any name, so WSL's own files count too."""
    marks = ("/dev/dxg", "/run/WSL", "/proc/sys/fs/binfmt_misc/WSLInterop")
    return "microsoft-standard" in kernel or any(map(exists, marks))


def _container() -> Container:
    variables = os.environ
    if "KUBERNETES_SERVICE_HOST" in variables or exists("/var/run/secrets/kubernetes.io"):
        return "kubernetes"
    if (
        "APPTAINER_CONTAINER" in variables
        or "SINGULARITY_CONTAINER" in variables
        or exists("/.singularity.d")
    ):
        return "apptainer"
    if exists("/run/.containerenv") or variables.get("container") == "podman":
        return "podman"
    if exists("/.dockerenv"):
        return "docker"
    return "other" if read("/run/systemd/container") not in (None, "wsl") else ""


def _slurm() -> Slurm:
    # salloc sets SLURM_JOB_ID on the login node already; only a compute node has SLURMD_NODENAME.
    if "SLURMD_NODENAME" in os.environ:
        return "job" if any(os.environ.get(name) for name in _SLURM_GPU_VARIABLES) else "job-without-gpu"
    return "login" if exists("/etc/slurm/slurm.conf") or shutil.which("sbatch") else ""


def _enforces_signatures() -> bool | None:
    """Secure Boot alone blocks nothing: Arch's kernels boot under it and load any module."""
    lockdown, enforced = (
        read("/sys/kernel/security/lockdown"),
        read("/sys/module/module/parameters/sig_enforce"),
    )
    if lockdown is None and enforced is None:
        return None
    return enforced == "Y" or "[none]" not in (lockdown or "[none]")


def _shm_mib() -> int | None:
    with contextlib.suppress(OSError):
        shm = os.statvfs("/dev/shm")
        return shm.f_blocks * shm.f_frsize >> 20 or None
    return None
