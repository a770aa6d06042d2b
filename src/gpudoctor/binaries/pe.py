"""Windows libraries and programs: their sections and imports."""

from collections.abc import Iterator

from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Source

_MACHINES = {0x14C: "i386", 0x8664: "x86_64", 0xAA64: "aarch64"}
_DLL = 0x2000
_PE32_PLUS = 0x20B
_MAX_IMPORTS = 4096


class Pe:
    def __init__(self, source: Source) -> None:
        self._source = source
        (start,) = source.unpack("<I", 0x3C)
        magic, machine, count, optional_size, flags, form = source.unpack("<4sHH12xHHH", start)
        if magic != b"PE\0\0":
            raise BinaryError("it is not a Windows library or program")
        self.machine = _MACHINES.get(machine, f"machine {machine}")
        self.kind = "library" if flags & _DLL else "program"
        self._import_directory = start + 24 + (120 if form == _PE32_PLUS else 104)
        table = start + 24 + optional_size
        self._rows = [source.unpack("<8s4xIII", table + 40 * index) for index in range(count)]
        # The linker cuts names to eight letters: ".nv_fatb".
        self.sections = {name.rstrip(b"\0").decode("latin-1"): (at, size) for name, _, size, at in self._rows}

    def _offset(self, address: int) -> int:
        for _, start, size, offset in self._rows:
            if start <= address < start + size:
                return int(offset + address - start)
        raise BinaryError("its import table is damaged")

    @property
    def needed(self) -> tuple[str, ...]:
        return tuple(self._imports())

    def _imports(self) -> Iterator[str]:
        (table,) = self._source.unpack("<I", self._import_directory)
        for index in range(_MAX_IMPORTS if table else 0):
            (name,) = self._source.unpack("<12xI", self._offset(table) + 20 * index)
            if not name:
                return
            yield self._source.peek(self._offset(name), 260).partition(b"\0")[0].decode("latin-1")
