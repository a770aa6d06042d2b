"""ONNX Runtime on its GPU provider."""

from __future__ import annotations

import importlib
from typing import Any

from ..outcomes import RanOnCpu
from . import reference

onnxruntime: Any = importlib.import_module("onnxruntime")
numpy: Any = importlib.import_module("numpy")

GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "MIGraphXExecutionProvider")


def start() -> None:
    _provider()


def matmul(device: int) -> None:
    reference.check_product(_run("MatMul", device, reference.A, reference.B))


def convolution(device: int) -> None:
    reference.check_convolution(_run("Conv", device, reference.IMAGE, reference.FILTERS))


def _provider() -> str:
    available = onnxruntime.get_available_providers()
    for provider in GPU_PROVIDERS:
        if provider in available:
            return provider
    raise RanOnCpu(f"its providers are {', '.join(available)}")


def _run(operator: str, device: int, first: Any, second: Any) -> Any:
    inputs = {"a": numpy.array(first, "float32"), "b": numpy.array(second, "float32")}
    provider = _provider()
    session = onnxruntime.InferenceSession(
        _model(operator, inputs), providers=[(provider, {"device_id": device})]
    )
    if provider not in session.get_providers():
        raise RanOnCpu(f"{provider} did not load, and the session uses {session.get_providers()[0]}")
    session.disable_fallback()
    return session.run(None, inputs)[0].ravel().tolist()


def _model(operator: str, inputs: dict[str, Any]) -> bytes:
    """A model of one operator, by the field numbers of onnx.proto: the onnx package is seldom installed."""
    node = b"".join(_field(1, name) for name in inputs) + _field(2, "out") + _field(4, operator)
    declared = b"".join(_field(11, _floats(name, array.shape)) for name, array in inputs.items())
    graph = _field(1, node) + _field(2, "trial") + declared + _field(12, _floats("out", None))
    return _field(1, 7) + _field(7, graph) + _field(8, _field(2, 13))  # IR version 7, operator set 13


def _floats(name: str, shape: tuple[int, ...] | None) -> bytes:
    sizes = _field(2, b"".join(_field(1, _field(1, size)) for size in shape)) if shape else b""
    return _field(1, name) + _field(2, _field(1, _field(1, 1) + sizes))


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
