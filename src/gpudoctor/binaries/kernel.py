"""Code for a single target: a cubin, a PTX file or an AMD code object."""

import re

from gpudoctor.binaries.bundle import target_of
from gpudoctor.binaries.container import Container
from gpudoctor.binaries.elf import MAGIC, Elf
from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Source

HEAD_SIZE = 256 << 10  # the compiler's note follows the symbol tables

_RELEASE = re.compile(rb"Cuda compilation tools, release (\d{1,2}\.\d)\b")
_PTX_HEADER = re.compile(rb"\.version (\d{1,2})\.(\d{1,2})\s+\.target sm_(\d{2,3}[af]?)\b")
_NOTED_TARGET = re.compile(rb"-arch (sm_\d{2,3}[af]?)\b")
_AMD_TARGET = re.compile(rb"amdgcn-amd-amdhsa--gfx[0-9a-f]{1,4}(?:-\d)?(?:-generic)?")
_NEW_CUBIN_ABI = 8
_OLD_ARCHITECTURE_SPECIFIC = 0x800


def toolkit_of(head: bytes) -> str | None:
    """The CUDA release that compiled a cubin or PTX file, from its first HEAD_SIZE bytes."""
    if head.startswith(MAGIC) and len(head) > 20 and head[8] < _NEW_CUBIN_ABI and head[20] >= 50:
        return "{}.{}".format(*divmod(head[20], 10))  # the old ABI keeps it in e_version: 124
    release = _RELEASE.search(head)
    return release[1].decode() if release else None


def is_hollow(head: bytes) -> bool:
    """Whether it is a whole cubin from nvcc without a function, each of which has a .text.NAME section."""
    return (
        head.startswith(MAGIC) and len(head) < HEAD_SIZE and bool(toolkit_of(head)) and b".text." not in head
    )


def read_cubin(file: Elf) -> Container:
    if noted := file.search(".note.nv.tkinfo", _NOTED_TARGET):
        target = noted[1].decode()
    elif file.abi_version >= _NEW_CUBIN_ABI:
        target = f"sm_{file.flags >> 8 & 0xFF}"
    else:
        target = f"sm_{file.flags & 0xFF}{'a' if file.flags & _OLD_ARCHITECTURE_SPECIFIC else ''}"
    if len(target) < len("sm_10"):
        raise BinaryError("it is a cubin that names no target")
    return Container(frozenset([target]), cuda=toolkit_of(file.source.peek(0, HEAD_SIZE)))


def read_ptx(source: Source) -> Container:
    head = source.peek(0, 4096)
    header = _PTX_HEADER.search(re.sub(rb"//.*", b"", head))
    if not header:
        raise BinaryError("it is PTX that names no target")
    isa = int(header[1]), int(header[2])
    return Container(frozenset([f"compute_{header[3].decode()}"]), isa, toolkit_of(head))


def read_code_object(file: Elf) -> Container:
    noted = file.search(".note", _AMD_TARGET)
    target = noted and target_of(noted[0].decode())
    if not target:
        raise BinaryError("it is an AMD code object that names no target")
    return Container(frozenset([target]))
