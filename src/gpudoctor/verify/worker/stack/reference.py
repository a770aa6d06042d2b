"""Small problems as nested lists, with their answers worked out in plain Python."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

from ..outcomes import WrongResult

SIDE, CHANNELS, IMAGE_SIDE, FILTER_SIDE = 32, 8, 8, 3
# The answers are whole numbers. Winograd and FFT convolutions come near them, and a wrong term is 1 or more.
TOLERANCE = 0.4


def _filled(*shape: int) -> Any:
    return [_filled(*shape[1:]) for _ in range(shape[0])] if shape else float(random.randint(-2, 2))


A, B = _filled(SIDE, SIDE), _filled(SIDE, SIDE)
IMAGE = _filled(1, CHANNELS, IMAGE_SIDE, IMAGE_SIDE)  # NCHW
FILTERS = _filled(CHANNELS, CHANNELS, FILTER_SIDE, FILTER_SIDE)  # OIHW


def check_product(flat: Sequence[float]) -> None:
    span = range(SIDE)
    check(flat, [sum(A[row][k] * B[k][column] for k in span) for row in span for column in span])


def check_convolution(flat: Sequence[float]) -> None:
    """Of the image with the filters, with no padding, in NCHW order."""
    span, window = range(IMAGE_SIDE - FILTER_SIDE + 1), range(FILTER_SIDE)
    terms = [(c, i, j) for c in range(CHANNELS) for i in window for j in window]
    sums = [
        sum(IMAGE[0][c][y + i][x + j] * weights[c][i][j] for c, i, j in terms)
        for weights in FILTERS
        for y in span
        for x in span
    ]
    check(flat, sums)


def check(found: Sequence[float], expected: Sequence[float]) -> None:
    if len(found) != len(expected):
        raise WrongResult(f"it gave {len(found)} values, not {len(expected)}")
    for at, due in enumerate(expected):
        if not abs(found[at] - due) <= TOLERANCE:  # so that NaN is wrong too
            raise WrongResult(f"value {at} of {len(expected)} is {found[at]:g}, and should be {due:g}")
