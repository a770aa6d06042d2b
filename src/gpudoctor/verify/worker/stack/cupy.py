"""CuPy."""

from __future__ import annotations

import importlib
from typing import Any

from . import reference

cupy: Any = importlib.import_module("cupy")


def start() -> None:
    cupy.cuda.runtime.getDeviceCount()


def kernel(device: int) -> None:
    """CuPy compiles even this on use, with NVRTC or hipRTC."""
    row = reference.A[0]
    with cupy.cuda.Device(device):
        reference.check((cupy.array(row, "float32") + 1).tolist(), [value + 1 for value in row])


def matmul(device: int) -> None:
    with cupy.cuda.Device(device):
        result = cupy.array(reference.A, "float32") @ cupy.array(reference.B, "float32")
        reference.check_product(result.ravel().tolist())
