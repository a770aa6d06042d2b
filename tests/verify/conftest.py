import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def fake_libraries(tmp_path_factory):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc, to build a fake driver")
    folder = tmp_path_factory.mktemp("fake")
    build = ["gcc", "-shared", "-fPIC", "-w", Path(__file__).with_name("fake_gpu.c"), "-o"]
    subprocess.run([*build, folder / "libcuda.so.1"], check=True)
    subprocess.run([*build, folder / "libamdhip64.so.7", "-DHIP"], check=True)
    (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    return folder


@pytest.fixture
def fake(fake_libraries, monkeypatch, tmp_path):
    """Puts the fake driver first. Call it with the settings of fake_gpu.c; it gives the path of the log."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(fake_libraries))
    for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS", "NVCC_APPEND_FLAGS"):
        monkeypatch.delenv(name, raising=False)

    def configure(**settings):
        for name, value in {"log": tmp_path / "log", **settings}.items():
            monkeypatch.setenv(f"FAKE_{name.upper()}", str(value))
        return tmp_path / "log"

    configure()
    return configure
