"""The system calls behind a machine. As a program, prints why they are refused here, if they are."""

import ctypes
import os
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

NEW_MOUNT, NEW_CGROUP, NEW_UTS, NEW_IPC, NEW_PID, NEW_NET = (1 << bit for bit in (17, 25, 26, 27, 29, 30))
NAMESPACES = NEW_MOUNT | NEW_NET | NEW_UTS | NEW_IPC | NEW_CGROUP
READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 32, 0x1000, 0x4000, 1 << 18
SYS_PIVOT_ROOT, DETACH = 155, 2

libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def unshare(namespaces: int) -> None:
    _check(libc.unshare(namespaces), "unshare")
    if namespaces & NEW_MOUNT:
        mount("", "/", flags=RECURSIVE | PRIVATE)


def mount(source: object, target: object, kind: str = "", flags: int = 0, options: str = "") -> None:
    names = [os.fsencode(str(name)) for name in (source, target, kind)]
    _check(libc.mount(*names, ctypes.c_ulong(flags), os.fsencode(options)), f"mount {target}")


def bind_read_only(source: object, target: object) -> None:
    mount(source, target, flags=BIND)
    mount("", target, flags=BIND | REMOUNT | READ_ONLY)


def overlay(source: Path, target: Path, scratch: Path, hidden: Collection[Path] = ()) -> None:
    """Shows `source` at `target`, copy on write, less the relative paths `hidden`."""
    upper, work = scratch / "upper", scratch / "work"
    for directory in (target, upper, work):
        directory.mkdir(parents=True)
    for path in hidden:
        if not any(parent in hidden for parent in path.parents):
            (upper / path).parent.mkdir(parents=True, exist_ok=True)
            os.mknod(upper / path, stat.S_IFCHR, 0)  # a whiteout
    # By descriptor, since a comma or colon in a path would split the options.
    layers = [os.open(path, os.O_PATH) for path in (source, upper, work)]
    options = "lowerdir={},upperdir={},workdir={}".format(*(f"/proc/self/fd/{layer}" for layer in layers))
    mount("overlay", target, "overlay", options=options)
    for layer in layers:
        os.close(layer)


def enter(root: Path) -> None:
    """Makes `root` the root, and puts the old one out of reach."""
    os.chdir(root)
    _check(libc.syscall(SYS_PIVOT_ROOT, b".", b"."), "pivot_root")
    _check(libc.umount2(b".", DETACH), "umount")
    os.chdir("/")


def _try_each() -> None:
    stage = Path(tempfile.gettempdir())  # covered only in the new namespace
    unshare(NAMESPACES | NEW_PID)
    mount("tmpfs", stage, "tmpfs")
    overlay(Path("/etc"), stage / "etc", stage / "scratch", [Path("hostname")])
    os.mknod(stage / "null", stat.S_IFCHR, os.makedev(1, 3))
    if pid := os.fork():  # only a process inside the PID namespace can mount its procfs
        os.waitpid(pid, 0)
    else:
        mount("proc", stage / "scratch", "proc")
        enter(stage)


if __name__ == "__main__":
    try:
        _try_each()
    except OSError as error:
        print(f"simulated machines need namespaces, overlayfs and device nodes ({error.strerror})")
