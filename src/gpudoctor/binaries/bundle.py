"""Clang offload bundles, which hold HIP code: https://clang.llvm.org/docs/ClangOffloadBundler.html"""

import re
from collections.abc import Iterator

from gpudoctor.binaries.compression import inflate
from gpudoctor.binaries.container import Container
from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Memory, Part, Source

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
START = re.compile(MAGIC + rb"|CCOB[\x01-\x09]\x00[\x00\x01]\x00")
PORTABLE = "amdgcnspirv"  # SPIR-V, which the runtime compiles for the GPU at hand
_TARGET = re.compile(rf"-(gfx\d+(?:-\d+)?-generic|gfx\d[0-9a-f]+|{PORTABLE})(?![0-9a-z])")
# By version of the compressed format: the size of its header, and the field that has the total size.
_COMPRESSED = {1: (20, None), 2: (24, "<8xI"), 3: (32, "<8xQ")}
_METHODS = ("zlib", "zstd")
_INDEX_SIZE = 32 << 10  # the list of entries comes first, and takes about 70 bytes for each
_MAX_ENTRIES = 400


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
    if header > bundle.size:
        raise BinaryError("its HIP code is cut short")
    # Version 1 states no size. The next bundle is found by its magic, past this one's own, which data
    # that does not compress leaves readable.
    size = max(bundle.unpack(size_field, 0)[0], header) if size_field else header + len(MAGIC)
    stream = Part(bundle, header, bundle.size - header)
    targets, _ = _read_index(Memory(inflate(stream, _METHODS[method], _INDEX_SIZE)))
    return targets, size
