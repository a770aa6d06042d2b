"""What the readers of GPU code yield."""

from typing import NamedTuple


class Container(NamedTuple):
    """The code of one source file, compiled for one or more targets."""

    targets: frozenset[str]
    ptx_isa: tuple[int, int] | None = None  # the newest in it
    cuda: str | None = None  # the toolkit that compiled it, where that was read
    hollow: bool = False  # it is known to hold no kernel: nvcc emits these for files without any
