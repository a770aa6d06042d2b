"""Static libraries."""

from collections.abc import Iterator

from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Part, Source

MAGIC = b"!<arch>\n"
_HEADER_SIZE = 60


def members(source: Source) -> Iterator[Source]:
    offset = len(MAGIC)
    while offset + _HEADER_SIZE <= source.size:
        digits = source.read(offset + 48, 10).strip()
        if not digits.isdigit():
            raise BinaryError("it is a damaged static library")
        size = int(digits)
        yield Part(source, offset + _HEADER_SIZE, size)
        offset += _HEADER_SIZE + size + size % 2
