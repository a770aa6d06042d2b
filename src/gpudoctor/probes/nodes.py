"""Whether this user may open a device node."""

import contextlib
import errno
import os

from gpudoctor.snapshot import DeviceNode


def read_node(path: str, address: str | None = None) -> DeviceNode:
    try:
        gid = os.stat(path).st_gid
    except OSError:
        return DeviceNode(path, "missing", address=address)
    # Opening a GPU's node starts the GPU, and can hang. So it is opened only to learn why it is refused.
    if os.access(path, os.R_OK | os.W_OK):
        return DeviceNode(path, "ok", address=address)
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        return (
            DeviceNode(path, "blocked", address=address)
            if error.errno == errno.EPERM
            else _denied(path, gid, address)
        )
    return DeviceNode(path, "ok", address=address)


def _denied(path: str, gid: int, address: str | None) -> DeviceNode:
    import grp
    import pwd

    name, needs_login = None, False
    with contextlib.suppress(KeyError):  # a container seldom knows the host's groups
        group = grp.getgrgid(gid)
        name = group.gr_name
        needs_login = gid not in os.getgroups() and pwd.getpwuid(os.getuid()).pw_name in group.gr_mem
    return DeviceNode(path, "denied", group=name, gid=gid, needs_login=needs_login, address=address)
