"""What tells one kind of machine from another: firmware, WSL, container runtimes and Slurm."""

from tests.rig.binaries import elf
from tests.rig.case import Case, Host
from tests.rig.machine import HOSTNAME, Machine, guest
from tests.rig.system import distribution

WSL_LIB, APPTAINER_LIB = "/usr/lib/wsl/lib", "/.singularity.d/libs"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
OTHER, DESKTOP, NOTEBOOK = 1, 3, 10  # SMBIOS chassis types
TEGRA_RELEASE = (
    "# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic, EABI: aarch64, "
    "DATE: Wed Jan  8 01:49:37 UTC 2025\n# KERNEL_VARIANT: oot\n"
)


def _container(machine: Machine, host: Host) -> None:
    machine.env["HOSTNAME"] = HOSTNAME
    if host.kind == "docker":
        machine.program("/.dockerenv", "")
    elif host.kind == "podman":
        machine.write("/run/.containerenv")
        machine.env["container"] = "podman"
    elif host.kind == "kubernetes":
        machine.write("/run/secrets/kubernetes.io/serviceaccount/namespace", "default")
        machine.env |= {"KUBERNETES_SERVICE_HOST": "kubernetes.invalid", "KUBERNETES_SERVICE_PORT": "443"}
    else:
        machine.directory(APPTAINER_LIB)
        machine.env |= dict.fromkeys(("APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"), "/scratch/train.sif")
        machine.env["LD_LIBRARY_PATH"] = APPTAINER_LIB


def _wsl(machine: Machine, case: Case) -> None:
    machine.env["WSL_DISTRO_NAME"] = distribution.identity(case.host)[0].title()
    machine.directory("/mnt/c/Windows/System32")
    if case.host.kind == "wsl1":
        return
    machine.env["WSL_INTEROP"] = "/run/WSL/1_interop"
    machine.directory("/run/WSL")
    machine.write("/etc/ld.so.conf.d/ld.wsl.conf", f"{WSL_LIB}\n")
    for name in ("libdxcore.so", "libd3d12.so", "libd3d12core.so"):
        machine.program(f"{WSL_LIB}/{name}", elf.shared_object(name))
    if case.gpu and not (case.driver and "dxg" in case.driver.missing_nodes):
        machine.device("/dev/dxg")


def _firmware(machine: Machine, host: Host) -> None:
    machine.write(SECURE_BOOT, bytes([6, 0, 0, 0, host.secure_boot]))  # four bytes of attributes come first
    state = "enabled" if host.secure_boot else "disabled"
    machine.program("/usr/bin/mokutil", f"#!/bin/sh\necho SecureBoot {state}\n")
    if host.kind == "jetson":
        machine.write("/etc/nv_tegra_release", TEGRA_RELEASE)
        machine.write("/sys/firmware/devicetree/base/model", "NVIDIA Jetson AGX Orin Developer Kit\0")
    elif host.kind == "vm":
        machine.attributes("/sys/class/dmi/id", sys_vendor="QEMU", chassis_type=OTHER)
    else:
        machine.attributes("/sys/class/dmi/id", chassis_type=NOTEBOOK if host.laptop else DESKTOP)
    if host.laptop:
        machine.attributes("/sys/class/power_supply/BAT0", type="Battery")


def _own_kernel(machine: Machine, host: Host) -> None:
    _firmware(machine, host)
    modes = "none [integrity] confidentiality" if host.secure_boot else "[none] integrity confidentiality"
    machine.attributes("/sys/kernel/security", lockdown=modes)
    machine.attributes("/sys/power/suspend_stats", success=host.suspends, fail=0)
    machine.directory("/usr/lib/modules")
    if not host.modules_removed:
        headers = f"/usr/src/linux-headers-{host.kernel}"
        machine.directory(headers)
        machine.link(f"/usr/lib/modules/{host.kernel}/build", headers)
        module = elf.shared_object(sections={".modinfo": b"license=GPL and additional rights\0name=amdgpu\0"})
        machine.module_file(host.kernel, "kernel/drivers/gpu/drm/amd/amdgpu/amdgpu.ko", module)
        machine.write(f"/boot/vmlinuz-{host.kernel}", mode=0o600)
    machine.directory("/etc/modprobe.d")
    for name in host.blacklist:
        machine.write(f"/etc/modprobe.d/blacklist-{name}.conf", f"blacklist {name}\n")
    machine.directory("/run/systemd/system")
    machine.program("/usr/sbin/lsmod", guest("lsmod.sh"))
    machine.program("/usr/bin/systemctl", guest("systemctl.sh"))


def install(machine: Machine, case: Case) -> None:
    host = case.host
    machine.shm_mib = host.shm_mib or machine.shm_mib
    if host.own_kernel:
        _own_kernel(machine, host)
    else:
        machine.absent.append("/usr/bin/systemctl")
    if host.container:
        _container(machine, host)
    if host.wsl:
        _wsl(machine, case)
    if host.slurm:
        machine.write("/etc/slurm/slurm.conf", "ClusterName=cluster\nGresTypes=gpu\n")
        for name in ("sbatch", "srun"):
            machine.program(f"/usr/bin/{name}", "#!/bin/sh\necho slurm 24.05.4\n")
