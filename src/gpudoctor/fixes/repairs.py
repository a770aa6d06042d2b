"""Jobs on the installed driver, in the commands of the user's distribution."""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from gpudoctor import shell
from gpudoctor.findings import Scope
from gpudoctor.fixes import driver_state as state
from gpudoctor.fixes.change import REBOOT, Change, Step
from gpudoctor.fixes.distributions import Distribution, distribution_of
from gpudoctor.fixes.driver_packages import KERNEL, fabric_manager_packages
from gpudoctor.matrix import Matrix
from gpudoctor.rules.nvidia_state import NOUVEAU_DRIVERS
from gpudoctor.rules.remedies import Repair
from gpudoctor.snapshot import DeviceNode, Module, Snapshot
from gpudoctor.versions import major, numbers

ENROLL_AT_CONSOLE = 'during that boot, choose "Enroll MOK" at the console, so that Secure Boot trusts it'
START_FABRIC_MANAGER = "sudo systemctl enable --now nvidia-fabricmanager"
_WSL_DRIVER_PACKAGES = "'nvidia-driver*' 'nvidia-dkms*' 'nvidia-utils*' 'libnvidia-compute*' 'cuda-drivers*'"
_KEYS = {"ubuntu": "/var/lib/shim-signed/mok/MOK.der", "fedora": "/etc/pki/akmods/certs/public_key.der"}


def repair(remedy: Repair, snapshot: Snapshot, matrix: Matrix) -> Iterator[Change]:
    step, after = _JOBS[remedy.job](snapshot, distribution_of(snapshot.host, matrix), matrix)
    if step.scope == "driver" and not snapshot.host.owns_driver and remedy.job != "remove-linux-driver":
        # The host's distribution is unknown, and none of these commands works from inside.
        place = "Windows" if snapshot.host.windows_driver else "the host, not in the container"
        step = Step("host", f"On {place}: {step.summary[0].lower()}{step.summary[1:]}", (), step.needs_reboot)
    yield Change((step,), after)


def block_nouveau(snapshot: Snapshot, system: Distribution) -> tuple[str, ...]:
    lines = ["blacklist nouveau", "options nouveau modeset=0"]
    if any(gpu.kernel_driver in NOUVEAU_DRIVERS[1:] for gpu in snapshot.gpus or ()):
        lines += ["blacklist nova_core", "blacklist nova_drm"]
    write = f"printf '%s\\n' {shell.join(*lines)} | sudo tee /etc/modprobe.d/blacklist-nouveau.conf"
    return (write, *system.refresh_initramfs())


def import_key(snapshot: Snapshot, system: Distribution) -> tuple[str, ...]:
    family = (
        None
        if system.family == "fedora" and snapshot.nvidia.packaging == "nvidia-repository"
        else system.family
    )
    return (f"sudo mokutil --import {_KEYS.get(family or '', '/var/lib/dkms/mok.pub')}",)


Job = tuple[Step, Snapshot]


def _step(summary: str, *commands: str, reboot: bool = False, scope: Scope = "driver") -> Step:
    return Step(scope, summary, commands, reboot)


def _reloaded(snapshot: Snapshot, matrix: Matrix) -> Snapshot:
    return state.with_module(snapshot, matrix, state.module_to_load(snapshot))


def _reboot(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    if snapshot.host.kernel_modules_removed:  # it comes up on the kernel that replaced this one
        kernels = (module.kernel or "" for module in snapshot.nvidia.modules_on_disk or ())
        kernel = max(kernels, key=numbers, default=None)
        snapshot = replace(snapshot, host=replace(snapshot.host, kernel=kernel, kernel_modules_removed=False))
    version = f" {snapshot.nvidia.version}" if snapshot.nvidia.version else ""
    step = _step(f"Reboot, which loads the installed driver{version}", REBOOT, reboot=True)
    return step, _reloaded(snapshot, matrix)


def _refresh_initramfs(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    summary = "Rebuild the initramfs, which holds the old module, and reboot"
    return _step(summary, *system.refresh_initramfs(), reboot=True), _reloaded(snapshot, matrix)


def _build_module(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    driver = snapshot.nvidia
    old = max(driver.modules_on_disk or (), key=lambda each: bool(each.version), default=Module())
    module = replace(old, version=driver.version or old.version, kernel=snapshot.host.kernel, path=None)
    others = tuple(each for each in driver.modules_on_disk or () if each.kernel != module.kernel)
    after = replace(snapshot, nvidia=replace(driver, modules_on_disk=(module, *others)))
    commands = _build_commands(snapshot, system, old)
    kernel = snapshot.host.kernel or "that is running"
    summary = f"Rebuild the NVIDIA module for kernel {kernel}, which takes that kernel's headers"
    reboot = bool(driver.module_loaded) or system.family in ("arch", "suse")
    if reboot:
        step = _step(f"{summary}, and reboot", *commands, reboot=True)
    else:
        step = _step(summary, *commands, "sudo modprobe nvidia")
    return step, state.with_module(after, matrix, module)


def _build_commands(snapshot: Snapshot, system: Distribution, old: Module) -> tuple[str, ...]:
    if system.family == "arch":
        return ("sudo pacman -Syu",)
    if system.family == "suse":
        return (f"sudo zypper {'up' if 'leap' in (snapshot.host.distro or '') else 'dup'}",)
    if prebuilt := re.search(r"/kernel/nvidia-(\d+)(srv|-server)?(-open)?/", old.path or ""):
        branch = major(snapshot.nvidia.version) or prebuilt[1]
        name = f"{branch}{'-server' if prebuilt[2] else ''}{prebuilt[3] or ''}"
        return system.install(f"linux-modules-nvidia-{name}-{KERNEL}")  # Ubuntu's signed builds
    headers = system.install(f"{'linux-headers' if system.uses_apt else 'kernel-devel'}-{KERNEL}")
    akmods = (
        system.family == "fedora"
        and "dkms" not in (old.path or "")
        and snapshot.nvidia.packaging != "nvidia-repository"
    )
    return (*headers, "sudo akmods --force" if akmods else "sudo dkms autoinstall")


def _load_module(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    return _step("Load the NVIDIA kernel module", "sudo modprobe nvidia"), _reloaded(snapshot, matrix)


def _unblock_module(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    name = "nvidia" if snapshot.nvidia.blocked_by else "amdgpu"
    file = snapshot.nvidia.blocked_by or snapshot.amd.blocked_by
    if "prime" in file or file.endswith("/lib/modprobe.d/blacklist-nvidia.conf"):
        step = _step("Switch the NVIDIA GPU back on, and reboot", "sudo prime-select on-demand", reboot=True)
    elif file.endswith(".conf"):
        script = shell.quote(f"s/^\\s*(blacklist|install|alias)\\s+{name}/# &/")
        edit = f"sudo sed -i -E {script} {shell.quote(file)}"
        summary = f"Comment out the lines of {file} that block {name}, and reboot"
        step = _step(summary, edit, *system.refresh_initramfs(), reboot=True)
    else:
        step = _step(
            f"Remove what blocks {name} from the kernel's command line ({file or 'nomodeset'}), and reboot",
            reboot=True,
        )
    if name == "amdgpu":
        return step, _with_amdgpu(replace(snapshot, host=replace(snapshot.host, nomodeset=False)))
    return step, _reloaded(replace(snapshot, nvidia=replace(snapshot.nvidia, blocked_by="")), matrix)


def _enroll_key(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    amd = not snapshot.gpus_of("nvidia") and bool(snapshot.gpus_of("amd"))
    module = state.module_to_load(snapshot)
    commands: tuple[str, ...] = ()
    if module and module.signed is False:  # it was built before the machine had a key
        if system.family == "fedora":
            commands = ("sudo kmodgenca -a", "sudo akmods --force --rebuild")
        elif system.family == "ubuntu":
            commands = ("sudo update-secureboot-policy --new-key",)
        if system.family != "fedora" and module.version:
            target = shell.quote(f"nvidia/{module.version}")
            commands += (f"sudo dkms build --force {target}", f"sudo dkms install --force {target}")
    summary = f"Enroll the key that signs the module, and reboot; {ENROLL_AT_CONSOLE}"
    step = _step(summary, *commands, *import_key(snapshot, system), reboot=True)
    return step, _with_amdgpu(snapshot) if amd else _reloaded(snapshot, matrix)


def _block_nouveau(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    step = _step(
        "Blacklist nouveau, rebuild the initramfs and reboot", *block_nouveau(snapshot, system), reboot=True
    )
    return step, _reloaded(state.without_nouveau(snapshot), matrix)


def _create_nodes(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    commands = ("sudo modprobe nvidia-uvm", "sudo nvidia-smi --list-gpus", "sudo nvidia-modprobe -u -c 0")
    return _step("Load nvidia-uvm and create the device nodes", *commands), state.with_nodes(snapshot)


def _reload_uvm(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    summary = "Stop the programs that use CUDA, and reload nvidia_uvm"
    return _step(summary, "sudo rmmod nvidia_uvm", "sudo modprobe nvidia_uvm"), state.with_nodes(snapshot)


def _join_group(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    nodes = (*(snapshot.nvidia.nodes or ()), *(snapshot.amd.nodes or ()))
    denied = [node for node in nodes if node.state == "denied" and node.group != "root" and node.gid != 0]
    groups = list(dict.fromkeys(node.group or str(node.gid) for node in denied if node.group or node.gid))
    groups = groups or ["render", "video"]  # a paste does not name them
    names = " and ".join(groups)
    if snapshot.host.container:
        step = _step(_group_for_container(snapshot, denied, names), scope="host")
    elif denied and all(node.needs_login for node in denied):
        step = _step(f"Log out and in again: this login began before you joined {names}", scope="host")
    else:
        command = f'sudo usermod -aG {shell.quote(",".join(groups))} "$USER"'
        step = _step(f"Join the group{'s' * (len(groups) > 1)} {names}, then log out and in again", command)

    def opened(each: tuple[DeviceNode, ...] | None) -> tuple[DeviceNode, ...] | None:
        return each and tuple(
            replace(node, state="ok", needs_login=False) if node in denied else node for node in each
        )

    nvidia = replace(snapshot.nvidia, nodes=opened(snapshot.nvidia.nodes))
    amd = replace(snapshot.amd, nodes=opened(snapshot.amd.nodes))
    after = state.restarted(replace(snapshot, nvidia=nvidia, amd=amd))
    return step, _reloaded(after, matrix) if nvidia != snapshot.nvidia and nvidia.module_loaded else after


def _group_for_container(snapshot: Snapshot, denied: list[DeviceNode], names: str) -> str:
    """Groups go by number, since the image may give the name another one."""
    numbers = list(dict.fromkeys(str(node.gid) for node in denied if node.gid)) or [
        '"$(stat -c %g /dev/kfd)"'
    ]
    if snapshot.host.container == "kubernetes":
        return f"Add {', '.join(numbers)} (the node's {names} group) to the pod's securityContext.supplementalGroups"
    if snapshot.host.container == "apptainer":
        return f"Join the {names} group on the host, and start the container again"
    flags = " ".join(f"--group-add {number}" for number in numbers)
    flags = "--group-add keep-groups" if snapshot.host.container == "podman" else flags
    return f"Start the container again with `{flags}`, for the host's {names} group"


def _start_fabric_manager(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    return _step("Start the fabric manager", START_FABRIC_MANAGER), _with_fabric_manager(snapshot, None)


def _install_fabric_manager(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    version = snapshot.nvidia.version
    packages = fabric_manager_packages(system, snapshot.nvidia, version) if version else ()
    summary = f"Install the fabric manager of the driver's own version{f', {version},' if version else ''} and start it"
    return _step(summary, *packages, START_FABRIC_MANAGER), _with_fabric_manager(snapshot, version)


def _with_fabric_manager(snapshot: Snapshot, version: str | None) -> Snapshot:
    """It has been started, after installing this version if one is given."""
    manager = snapshot.nvidia.fabric_manager
    if manager and version:
        manager = replace(manager, installed=True, version=version)
    if manager and (manager.installed is False or manager.version not in (None, snapshot.nvidia.version)):
        return snapshot
    gpus = snapshot.gpus and tuple(
        replace(gpu, fabric=replace(gpu.fabric, registered=None)) if gpu.fabric else gpu
        for gpu in snapshot.gpus
    )
    driver = replace(snapshot.nvidia, fabric_manager=manager and replace(manager, running=True))
    return state.restarted(replace(snapshot, nvidia=driver, gpus=gpus))


def _remove_linux_driver(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    driver = snapshot.nvidia
    if driver.packaging == "runfile":
        commands: tuple[str, ...] = ("sudo nvidia-uninstall",)
    elif system.uses_apt:
        commands = (system.as_root(f"apt purge {_WSL_DRIVER_PACKAGES}"),)
    elif system.family in ("fedora", "rhel"):
        commands = (system.as_root("dnf remove 'nvidia-driver*' 'xorg-x11-drv-nvidia*' 'cuda-drivers*'"),)
    else:
        commands = ()
    summary = "Remove the Linux driver's packages, so that the one in /usr/lib/wsl/lib loads; then run `wsl --shutdown` in Windows"
    kept = driver.libraries and tuple(each for each in driver.libraries if each.kind != "driver")
    unused = tuple(each for each in driver.unused_libraries if each.kind != "driver")
    after = replace(snapshot, nvidia=replace(driver, libraries=kept, unused_libraries=unused, cuda=None))
    return _step(summary, *commands), state.restarted(after)


def _load_amdgpu(snapshot: Snapshot, system: Distribution, matrix: Matrix) -> Job:
    package = {"ubuntu": "linux-modules-extra", "fedora": "kernel-modules", "rhel": "kernel-modules"}.get(
        system.family or ""
    )
    absent = snapshot.amd.module_on_disk is False
    commands = system.install(f"{package}-{KERNEL}") if absent and package else ()
    summary = f"{'Install and load' if absent else 'Load'} the kernel's amdgpu module"
    blocked = snapshot.amd.blocked_by or snapshot.host.nomodeset
    return _step(summary, *commands, "sudo modprobe amdgpu"), snapshot if blocked else _with_amdgpu(snapshot)


def _with_amdgpu(snapshot: Snapshot) -> Snapshot:
    free = [gpu for gpu in snapshot.gpus_of("amd") if gpu.kernel_driver in (None, "", "amdgpu")]
    gpus = snapshot.gpus and tuple(
        replace(gpu, kernel_driver="amdgpu", index=free.index(gpu)) if gpu in free else gpu
        for gpu in snapshot.gpus
    )
    amd = replace(
        snapshot.amd,
        module_loaded=True,
        module_on_disk=True,
        kfd=True,
        nodes=None,
        blocked_by="",
        hip_start=None,
    )
    return replace(snapshot, amd=amd, gpus=gpus)


_JOBS: dict[str, Callable[[Snapshot, Distribution, Matrix], Job]] = {
    "reboot": _reboot,
    "refresh-initramfs": _refresh_initramfs,
    "build-module": _build_module,
    "load-module": _load_module,
    "unblock-module": _unblock_module,
    "enroll-key": _enroll_key,
    "block-nouveau": _block_nouveau,
    "create-nodes": _create_nodes,
    "reload-uvm": _reload_uvm,
    "join-group": _join_group,
    "start-fabric-manager": _start_fabric_manager,
    "install-fabric-manager": _install_fabric_manager,
    "remove-linux-driver": _remove_linux_driver,
    "load-amdgpu": _load_amdgpu,
}
