"""The files in a wheel or another zip archive, read in place with bounded memory."""

import bisect
import zipfile
import zlib
from typing import Any, NamedTuple

from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Part, Source

MAGIC = b"PK\x03\x04"
_INPUT_STEP, _BLOCK = 16 << 10, 256 << 10
_MAX_MARKS = 128  # of about 50 kB each
_ENCRYPTED = 1


def open_member(archive: Source, member: zipfile.ZipInfo) -> Source:
    magic, name_size, extra_size = archive.unpack("<4s22xHH", member.header_offset)
    if magic != MAGIC:
        raise BinaryError("its entry in the archive is damaged")
    if member.flag_bits & _ENCRYPTED:
        raise BinaryError("it is encrypted")
    packed = Part(archive, member.header_offset + 30 + name_size + extra_size, member.compress_size)
    if member.compress_type == zipfile.ZIP_STORED:
        return packed
    if member.compress_type != zipfile.ZIP_DEFLATED:
        raise BinaryError("it is compressed with a method other than deflate")
    return _Deflated(packed, member.file_size)


class _Mark(NamedTuple):
    produced: int
    consumed: int
    stream: Any


class _Deflated(Source):
    """Deflate can only go forward, while an ELF file has its index last. So the decompressor's state is
    saved at intervals, and a read resumes from the nearest one, where zipfile would start over."""

    def __init__(self, packed: Source, size: int) -> None:
        self._packed, self.size = packed, size
        self._interval = max(size // _MAX_MARKS, 4 * _BLOCK)
        self._marks = [_Mark(0, 0, zlib.decompressobj(wbits=-15))]
        self._resume(self._marks[0])

    def _resume(self, mark: _Mark) -> None:
        self._start, self._consumed, self._stream = mark.produced, mark.consumed, mark.stream.copy()
        self._window = b""

    def _read(self, offset: int, size: int) -> bytes:
        mark = self._marks[bisect.bisect_right(self._marks, offset, key=lambda mark: mark.produced) - 1]
        if offset < self._start or mark.produced > self._start + len(self._window):
            self._resume(mark)
        pieces = []
        while size:
            piece = self._window[offset - self._start : offset - self._start + size]
            if piece:
                pieces.append(piece)
                offset, size = offset + len(piece), size - len(piece)
            else:
                self._advance()
        return b"".join(pieces)

    def _advance(self) -> None:
        self._start += len(self._window)
        if self._start >= self._marks[-1].produced + self._interval:
            self._marks.append(_Mark(self._start, self._consumed, self._stream.copy()))
        data = self._packed.peek(self._consumed, _INPUT_STEP)
        try:
            self._window = b"" if self._stream.eof else self._stream.decompress(data, _BLOCK)
        except zlib.error as error:
            raise BinaryError(f"it does not decompress: {error}") from error
        if not self._window and (self._stream.eof or not data):
            raise BinaryError("it is cut short in the archive")
        self._consumed += len(data) - len(self._stream.unconsumed_tail)
