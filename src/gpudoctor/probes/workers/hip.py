"""Starts a HIP runtime, and lists its devices."""

import ctypes
import re

from gpudoctor.probes.workers.channel import load, send

_PROPERTIES_BYTES = 8192  # several times any release's hipDeviceProp_t


def work(library: str) -> None:
    hip = load(library)
    if hip is None:
        return
    count = ctypes.c_int()
    code = hip.hipGetDeviceCount(ctypes.byref(count))
    if code:
        hip.hipGetErrorString.restype = ctypes.c_char_p
        send(code=code, detail=(hip.hipGetErrorString(code) or b"").decode(errors="replace"))
        return
    send(code=0, count=count.value)
    for ordinal in range(count.value):
        send(device=_describe(hip, ordinal))


def _describe(hip: ctypes.CDLL, ordinal: int) -> dict[str, object]:
    name, address = ctypes.create_string_buffer(256), ctypes.create_string_buffer(32)
    memory, properties = ctypes.c_size_t(), ctypes.create_string_buffer(_PROPERTIES_BYTES)
    hip.hipDeviceGetName(name, len(name), ordinal)
    hip.hipDeviceGetPCIBusId(address, len(address), ordinal)
    hip.hipDeviceTotalMem(ctypes.byref(memory), ordinal)
    # The structure's layout changes between releases, but it holds the target's name in each.
    hip.hipGetDeviceProperties(properties, ordinal)
    target = re.search(rb"gfx[0-9a-f]{3,4}", properties.raw[len(name) :])
    return {
        "name": name.value.decode(errors="replace"),
        "address": address.value.decode(errors="replace"),
        "arch": target[0].decode() if target else None,
        "memory": memory.value,
    }
