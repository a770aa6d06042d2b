"""TensorFlow 2."""

from __future__ import annotations

import importlib
from typing import Any

from ..outcomes import RanOnCpu, Skipped
from . import reference

tf: Any = importlib.import_module("tensorflow")


def start() -> None:
    if not tf.executing_eagerly():
        raise Skipped("the trials need TensorFlow 2")
    if not tf.config.list_physical_devices("GPU"):
        raise RanOnCpu('tf.config.list_physical_devices("GPU") is empty')


def matmul(device: int) -> None:
    with _strictly_on(device):
        result = tf.matmul(reference.A, reference.B)
    reference.check_product(result.numpy().ravel().tolist())


def convolution(device: int) -> None:
    with _strictly_on(device):
        image, filters = (
            tf.transpose(reference.IMAGE, (0, 2, 3, 1)),
            tf.transpose(reference.FILTERS, (2, 3, 1, 0)),
        )
        result = tf.nn.conv2d(image, filters, strides=1, padding="VALID")
    reference.check_convolution(result.numpy().transpose(0, 3, 1, 2).ravel().tolist())


def _strictly_on(device: int) -> Any:
    tf.config.set_soft_device_placement(False)  # or it would use the CPU without a word
    return tf.device(f"/GPU:{device}")
