"""A file that is there and cannot be read is a gap, and never the ground of a finding."""

import errno
import os
import time

import pytest

from gpudoctor.catalog import load_catalog
from gpudoctor.rules.engine import judge
from tests.environment.diagnoses import TENSORFLOW, vision
from tests.environment.inspecting import inspect_environment
from tests.environment.parts import jax, machine, torch


@pytest.fixture
def close(monkeypatch):
    """Does what `chmod 0` does to anyone but root."""

    def refuse(function, refused):
        real = getattr(os, function)

        def guarded(path, *args, **kwargs):
            if refused(str(path)):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
            return real(path, *args, **kwargs)

        monkeypatch.setattr(os, function, guarded)

    def close(closed):
        refuse("stat", lambda path: path.startswith(f"{closed}/"))
        for function in ("open", "listdir"):
            refuse(function, lambda path: f"{path}/".startswith(f"{closed}/"))

    return close


def found_in(snapshot):
    return {fault.id for fault in judge(snapshot, load_catalog())}


@pytest.mark.parametrize(
    ("packages", "pattern"),
    [
        *(
            ([torch(), vision()], pattern)
            for pattern in (
                "torch", "torch/version.py", "torch/lib", "torch/lib/libtorch_cuda.so", "torch-*.dist-info",
                "torch-*.dist-info/METADATA", "torchvision/_C*.so", "nvidia", "nvidia/cudnn/lib",
                "nvidia/cudnn/lib/libcudnn.so.9", "nvidia_cudnn*.dist-info/RECORD",
            )
        ),
        ([TENSORFLOW], "tensorflow/python/platform/build_info.py"),
        (jax(), "jax_plugins"),
    ],
)  # fmt: skip
def test_a_file_of_a_package(install, close, packages, pattern):
    installed = install(machine(*packages))
    before, closed = installed.snapshot(), next(installed.site.glob(pattern))
    close(closed)
    after = installed.snapshot()
    assert any(gap.failed and f"cannot read {closed}" in gap.why for gap in after.gaps)
    assert found_in(after) - found_in(before) == {"check.incomplete"}
    assert [build.name for build in after.builds] == [build.name for build in before.builds]
    assert len(after.environment.packages) == len(before.environment.packages)


@pytest.mark.parametrize("pattern", ["lib/*/site-packages", "lib/python*", "pyvenv.cfg"])
def test_a_part_of_the_environment(install, close, pattern):
    installed = install(machine(torch()))
    python = next(installed.prefix.glob("bin/python3.*"))
    (installed.prefix / "pyvenv.cfg").write_text("")
    close(next(installed.prefix.glob(pattern)))
    environment, (gap,) = inspect_environment(str(python), time.monotonic() + 60)
    assert environment is None
    assert gap.failed
    assert gap.why.endswith("Permission denied")
