"""NVIDIA's driver API, which needs no toolkit: the driver compiles our PTX."""

from __future__ import annotations

import ctypes
from typing import ClassVar

from .kernels import Kernel
from .runtime import Runtime

# CUdevice_attribute
INTEGRATED, MEMORY_CLOCK_KHZ, MEMORY_BUS_BITS, CAPABILITY_MAJOR, CAPABILITY_MINOR = 18, 36, 37, 75, 76


class Cuda(Runtime):
    PREFIX = "cu"
    RENAMED: ClassVar[dict[str, str]] = {
        name: f"{name}_v2"
        for name in (
            "MemAlloc", "MemFree", "MemcpyHtoD", "MemcpyDtoH",
            "MemcpyHtoDAsync", "MemcpyDtoHAsync", "MemcpyDtoDAsync",
        )
    }  # fmt: skip

    def error_text(self, code: int) -> str:
        text = ctypes.c_char_p()
        self.library.cuGetErrorString(code, ctypes.byref(text))
        # The stub cannot even describe its one error.
        fallback = "CUDA driver is a stub library" if code == 34 else "unknown error"
        return text.value.decode(errors="replace") if text.value else fallback

    def arch(self, device: int) -> str:
        return f"sm_{self._attribute(CAPABILITY_MAJOR, device)}{self._attribute(CAPABILITY_MINOR, device)}"

    def memory_limit(self, device: int) -> float | None:
        if self._attribute(INTEGRATED, device) or "MIG" in self.text("DeviceGetName", device):
            return None
        transfers_per_s = 2 * 1000 * self._attribute(MEMORY_CLOCK_KHZ, device)
        return transfers_per_s * self._attribute(MEMORY_BUS_BITS, device) / 8e9 or None

    def select(self, device: int) -> object:
        context = self.handle("DevicePrimaryCtxRetain", device)
        self.call("CtxSetCurrent", context)
        return context

    def image(self, kernel: Kernel, device: int) -> bytes:
        return kernel.source().encode()

    def _attribute(self, attribute: int, device: int) -> int:
        return self.number("DeviceGetAttribute", attribute, device)
