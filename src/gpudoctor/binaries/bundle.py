"""Clang offload bundles, which hold HIP code: https://clang.llvm.org/docs/ClangOffloadBundler.html"""

import re
import sys
from collections.abc import Iterator
from typing import Any

from gpudoctor.binaries.container import Container
from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Memory, Part, Source

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
START = re.compile(MAGIC + rb"|CCOB[\x01-\x09]\x00[\x00\x01]\x00")
PORTABLE = "amdgcnspirv"  # SPIR-V, which the runtime compiles for the GPU at hand
_TARGET = re.compile(rf"-(gfx\d+(?:-\d+)?-generic|gfx\d[0-9a-f]+|{PORTABLE})(?![0-9a-z])")
# By version of the compressed format: the size of its header, and the field that has the total size.
_COMPRESSED = {1: (20, None), 2: (24, "<8xI"), 3: (32, "<8xQ")}
_ZLIB = 0
_INDEX_SIZE = 32 << 10  # the list of entries comes first, and takes about 70 bytes for each
_MAX_ENTRIES = 400
_MAX_COMPRESSED_INDEX = 1 << 20


def target_of(entry_id: str) -> str | None:
    """gfx90a for "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"; None for the host's entry."""
    match = _TARGET.search(entry_id)
    return match[1] if match else None


def read_bundles(source: Source) -> Iterator[Container]:
    offset = 0
    while found := next(source.find(START, offset), None):
        offset, match = found
        rest = Part(source, offset, source.size - offset)
        targets, size = _read_index(rest) if match[0] == MAGIC else _read_compressed(rest)
        if size > rest.size:
            raise BinaryError("its HIP code is cut short")
        offset += size
        yield Container(targets)


def _read_index(bundle: Source) -> tuple[frozenset[str], int]:
    """The targets of a plain bundle, and its size."""
    magic, count = bundle.unpack("<24sQ", 0)
    if magic != MAGIC or count > _MAX_ENTRIES:
        raise BinaryError("its HIP code is damaged")
    targets, offset, end = set(), 32, 0
    for _ in range(count):
        start, size, length = bundle.unpack("<3Q", offset)
        if length > _INDEX_SIZE:
            raise BinaryError("its HIP code is damaged")
        target = target_of(bundle.read(offset + 24, length).decode("latin-1"))
        offset += 24 + length
        if size:
            end = max(end, start + size)
            if target:
                targets.add(target)
    return frozenset(targets), max(end, offset)


def _read_compressed(bundle: Source) -> tuple[frozenset[str], int]:
    version, method = bundle.unpack("<4xHH", 0)
    if version not in _COMPRESSED:
        raise BinaryError(f"its HIP code is compressed in format {version}, which is newer than this reader")
    header, size_field = _COMPRESSED[version]
    # Version 1 states no size: the next bundle is found by its magic.
    size = max(bundle.unpack(size_field, 0)[0], header) if size_field else header
    targets, _ = _read_index(Memory(_inflate_index(bundle, header, method)))
    return targets, size


def _inflate_index(bundle: Source, start: int, method: int) -> bytes:
    stream, failure = _decompressor(method)
    index = b""
    try:
        for offset in range(start, min(bundle.size, _MAX_COMPRESSED_INDEX), 16 << 10):
            index += stream.decompress(bundle.peek(offset, 16 << 10), _INDEX_SIZE - len(index))
            if stream.eof or len(index) >= _INDEX_SIZE:
                break
    except failure as error:
        raise BinaryError(f"its HIP code does not decompress: {error}") from error
    return index


def _decompressor(method: int) -> tuple[Any, type[Exception]]:
    if method == _ZLIB:
        import zlib

        return zlib.decompressobj(), zlib.error
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # Clang matches across the whole bundle, so the window can exceed zstd's default limit.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]}), zstd.ZstdError
