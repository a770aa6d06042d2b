import os
import re
import shutil
import subprocess

import pytest

from gpudoctor.binaries.elf import Elf
from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.source import Memory
from tests.binaries import samples


def test_what_the_loader_reads():
    data = samples.library(
        needed=["libb.so"], rpath="$ORIGIN::/x", imports={"g": "libb.so"}, strings=["v 9.1"]
    )
    file = Elf(Memory(data))
    assert (file.soname, file.needed) == ("libsample.so", ("libb.so", "libc.so.6"))
    assert (file.rpath, file.runpath) == (("$ORIGIN", "", "/x"), ())
    assert (file.imports(), file.has_symbol("g")) == ({"g"}, False)
    assert file.search(".rodata", re.compile(rb"v (\S+?)\0"))[1] == b"9.1"
    assert file.search(".rodata", re.compile(rb"9\.1"), limit=3) is None
    assert file.search(".absent", re.compile(b"")) is None


@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("nm")), reason="needs gcc and nm")
@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_symbols_agree_with_nm(tmp_path, style):
    functions = "".join(f"int f{number}(void) {{ return puts(0); }}\n" for number in range(60))
    (tmp_path / "a.c").write_text(f"int puts(const char *);\n{functions}")
    (tmp_path / "a.map").write_text("V_1 { global: f1*; };")
    link = f"-Wl,--hash-style={style},--version-script=a.map"
    subprocess.run(["gcc", "-shared", "-fPIC", link, "a.c", "-o", "a.so"], cwd=tmp_path, check=True)
    listing = subprocess.check_output(["nm", "-D", tmp_path / "a.so"], text=True)
    with Elf(tmp_path / "a.so") as file:
        assert file.exports() == set(re.findall(r" [TA] (\w+)", listing))
        assert file.imports() == set(re.findall(r" U (\w+)", listing))
        assert all(map(file.has_symbol, file.exports()))
        assert not any(map(file.has_symbol, ["puts", "f60"]))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BinaryError, match="regular file"):
        Elf(tmp_path / "pipe")
