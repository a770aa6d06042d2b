"""Small files of each binary format, written by hand."""

import io
import struct
import sys
import zipfile
import zlib

from tests.rig.binaries import elf, fatbin

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def library(targets="", cuda="12.4", special=(), **options):
    return elf.shared_object("libsample.so", sections=fatbin.sections(targets, cuda, special), **options)


def container(*targets):
    """One fatbin container with empty kernels."""
    entries = b""
    for target in targets:
        kind, _, number = target.partition("_")
        flags = {"a": 0x100000, "f": 0x200000}.get(number[-1], 0)
        fields = (1 if kind == "compute" else 2, 64, 8, 4, 8, int(number.rstrip("af")), flags)
        entries += struct.pack("<H2xIQ8xHHI8xQ24x", *fields)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def bundle(*targets, code=b"code"):
    ids = [b"host-x86_64-unknown-linux", *(f"hipv4-amdgcn-amd-amdhsa--{each}".encode() for each in targets)]
    start = 32 + sum(24 + len(each) for each in ids)
    index = b"".join(struct.pack("<3Q", start, len(code), len(each)) + each for each in ids)
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids)) + index + code


def compressed(plain, version, method):
    stream = (zlib.compress, zstd.compress)[method](plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<2I", 24 + len(stream), len(plain)),
        3: struct.pack("<2Q", 32 + len(stream), len(plain)),
    }
    return b"CCOB" + struct.pack("<2H", version, method) + sizes[version] + bytes(8) + stream


def static_library(*members):
    entries = (b"%-48s%-10d`\n" % (b"a.o/", len(each)) + each + b"\n" * (len(each) % 2) for each in members)
    return b"!<arch>\n" + b"".join(entries)


def dll(code, needs=b"cudart64_12.dll"):
    imports = struct.pack("<12xI24x", 0x1028) + needs + b"\0"
    header = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4s2H12x2H", 64, b"PE", 0x8664, 2, 128, 0x2000)
    header += struct.pack("<H118xI4x", 0x20B, 0x1000)
    header += struct.pack("<8s4x3I16x", b".idata", 0x1000, len(imports), 512)
    header += struct.pack("<8s4x3I16x", b".nv_fatb", 0x2000, len(code), 512 + len(imports))
    return header.ljust(512, b"\0") + imports + code


def wheel(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return data.getvalue()


def one_of_each():
    linked = {"exports": {"f": elf.SUCCEED}, "imports": {"g": "libcudart.so.12"}, "versioned": True}
    small = elf.shared_object(
        "liba.so", sections={".nv_fatbin": container("sm_80")}, runpath="$ORIGIN", **linked
    )
    return {
        "elf": small,
        "fatbin": fatbin.sections("sm_80 compute_90a", "12.4")[".nv_fatbin"][:2000].rpartition(
            b"\x50\xed\x55"
        )[0],
        "bundle": bundle("gfx90a:xnack-", "gfx1100") + compressed(bundle("gfx942"), 2, 1),
        "zlib": compressed(bundle("gfx942"), 1, 0),
        "archive": static_library(small),
        "dll": dll(container("sm_86")),
        "ptx": b"// note\n.version 8.4\n.target sm_90a\n",
        "wheel": wheel({"a/liba.so": small}),
    }
