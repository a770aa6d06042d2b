"""The first bytes of a compressed stream."""

import sys
from typing import Any

from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Source

_STEP = 16 << 10
_SLACK = 1 << 20  # input that a decompressor may take in before it gives any output


def inflate(source: Source, method: str, size: int) -> bytes:
    """Up to `size` bytes of a "zlib", "zstd" or "lz4" stream. What follows its end is ignored."""
    if method == "lz4":
        return _lz4_block(source.peek(0, 2 * size + _STEP), size)
    stream, failure = _decompressor(method)
    head = b""
    try:
        for offset in range(0, min(source.size, size + _SLACK), _STEP):
            head += stream.decompress(source.peek(offset, _STEP), size - len(head))
            if stream.eof or len(head) >= size:
                break
    except failure as error:
        raise BinaryError(f"its GPU code does not decompress: {error}") from error
    return head


def _decompressor(method: str) -> tuple[Any, type[Exception]]:
    if method == "zlib":
        import zlib

        return zlib.decompressobj(), zlib.error
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # Clang matches across a whole bundle, so the window can exceed zstd's default limit.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]}), zstd.ZstdError


def _lz4_block(data: bytes, size: int) -> bytes:
    """A block alternates literal bytes with copies of earlier output."""
    out, at = bytearray(), 0
    while at < len(data) and len(out) < size:
        token = data[at]
        length, at = _lz4_length(data, at + 1, token >> 4)
        out += data[at : at + length]
        distance = int.from_bytes(data[at + length : at + length + 2], "little")
        if not 0 < distance <= len(out):
            break
        length, at = _lz4_length(data, at + length + 2, token & 15)
        length = min(length + 4, size)
        out += (out[-distance:][:length] * (length // distance + 1))[:length]
    return bytes(out[:size])


def _lz4_length(data: bytes, at: int, length: int) -> tuple[int, int]:
    more = length == 15
    while more and at < len(data):
        length, more, at = length + data[at], data[at] == 255, at + 1
    return length, at
