"""Starts CUDA as a user's program would, and lists its devices."""

import ctypes
import os
import sys

from gpudoctor.probes.workers.channel import load, send

_MULTIPROCESSORS, _INTEGRATED, _MAJOR, _MINOR = 16, 18, 75, 76  # CUdevice_attribute


def work() -> None:
    system32 = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
    cuda = load(os.path.join(system32, "nvcuda.dll") if sys.platform == "win32" else "libcuda.so.1")
    if cuda is None:
        return
    version, count, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_char_p()
    if not cuda.cuDriverGetVersion(ctypes.byref(version)):
        send(version=version.value)
    code = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if code:
        send(code=code)
        cuda.cuGetErrorString(code, ctypes.byref(name))
        send(detail=(name.value or b"").decode(errors="replace"))
        return
    send(code=0, count=count.value)
    for ordinal in range(count.value):
        send(device=_describe(cuda, ordinal))


def _describe(cuda: ctypes.CDLL, ordinal: int) -> dict[str, object]:
    device, memory = ctypes.c_int(), ctypes.c_size_t()
    name, address = ctypes.create_string_buffer(256), ctypes.create_string_buffer(32)
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceGetPCIBusId(address, len(address), device)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device)

    def attribute(which: int) -> int:
        value = ctypes.c_int()
        cuda.cuDeviceGetAttribute(ctypes.byref(value), which, device)
        return value.value

    return {
        "name": name.value.decode(errors="replace"),
        "address": address.value.decode(errors="replace"),
        "arch": f"sm_{attribute(_MAJOR)}{attribute(_MINOR)}" if attribute(_MAJOR) else None,
        "memory": memory.value,
        "units": attribute(_MULTIPROCESSORS),
        "integrated": bool(attribute(_INTEGRATED)),
    }
