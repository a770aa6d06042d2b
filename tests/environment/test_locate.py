import ast
import os
import subprocess
import sys
import time
import venv

import pytest

from gpudoctor.errors import InputError
from gpudoctor.probes.python.locate import find_layout
from tests.environment.inspecting import inspect_environment

TAG = "python{}.{}".format(*sys.version_info)


def layout_of(python=None, **environ):
    return find_layout(python and str(python), {k: str(v) for k, v in environ.items()}, time.monotonic() + 30)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch(0o755)


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def make_venv(prefix, **options):
    venv.create(prefix, symlinks=True, **options)
    return prefix / "bin/python"


@pytest.mark.parametrize("system_site", [False, True])
def test_the_import_path_is_pythons_own(tmp_path, system_site):
    python = make_venv(tmp_path / "env", system_site_packages=system_site)
    touch(tmp_path, "extra/x.py", "checkout/x.py", f".local/lib/{TAG}/site-packages/x.py")
    (tmp_path / f"env/lib/{TAG}/site-packages/a.pth").write_text(
        f"# no\nimport os\n{tmp_path}/checkout\ngone\n"
    )
    environ = {"HOME": str(tmp_path), "PYTHONPATH": f"{tmp_path}/extra"}
    asked = [python, "-c", "import os, sys; print(sys.path[1:])"]
    real = ast.literal_eval(subprocess.run(asked, env=environ, capture_output=True, text=True).stdout)
    own = [path for path in real if os.path.isdir(path) and not path.endswith((TAG, "lib-dynload"))]
    assert layout_of(python, **environ).path == tuple(dict.fromkeys(map(os.path.realpath, own)))


def test_the_order_of_choice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"VIRTUAL_ENV": "active", "CONDA_PREFIX": "conda", "here": ".venv", "PATH": "path/bin"}
    environ = {variable: tmp_path / name for variable, name in names.items()}
    for name in ("active", "conda", ".venv", "path"):
        make_venv(tmp_path / name)
    for name in ("active", "conda", ".venv", "path"):
        assert layout_of(**environ).environment.prefix == str(tmp_path / name)
        (tmp_path / name).rename(tmp_path / f"gone-{name}")
    assert layout_of(**environ) is None


def test_passes_over_the_environment_that_uvx_made_for_us(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, theirs = make_venv(tmp_path / "archive-v0/abc"), make_venv(tmp_path / "theirs")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "archive-v0/abc"))
    assert layout_of(PATH=f"{ours.parent}:{theirs.parent}").environment.python == str(theirs)


def test_a_wrapper_is_asked_without_running_the_environments_code(tmp_path):
    python = make_venv(tmp_path / "env")
    site, mark = tmp_path / f"env/lib/{TAG}/site-packages", tmp_path / "ran"
    (site / "torch").mkdir()
    for name in ("evil.pth", "sitecustomize.py", "torch/__init__.py", "torch/version.py"):
        (site / name).write_text(
            f"import os; open({str(mark)!r}, 'w')\ncuda = None\n__version__ = '2.5.1+cpu'\n"
        )
    wrapper = script(tmp_path / "python", f'echo Welcome; exec {python} "$@"')
    environment, _ = inspect_environment(str(wrapper), time.monotonic() + 30)
    assert (environment.python, environment.build("torch").version) == (str(python), "2.5.1+cpu")
    assert not mark.exists()


@pytest.mark.parametrize(
    ("python", "others", "sites"),
    [
        ("bin/python3.8", ["lib/python3.8/os.py", "lib/python2.7/os.py"], ["lib/python3.8/site-packages"]),
        (
            "bin/python3.13t",
            ["lib/python3.13t/os.py", "lib/python3.13/os.py"],
            ["lib/python3.13t/site-packages"],
        ),
        (
            "bin/python3.11",
            ["lib/python3.11/os.py", "local/lib/python3.11/site-packages/x"],
            ["local/lib/python3.11/dist-packages", "lib/python3/dist-packages"],
        ),
        (
            "bin/python3.9",
            ["lib64/python3.9/os.py"],
            [f"{lib}/python3.9/site-packages" for lib in ("local/lib64", "lib64", "lib")],
        ),
        ("python.exe", ["Lib/os.py"], ["Lib/site-packages"]),
        ("Scripts/python.exe", ["pyvenv.cfg"], ["Lib/site-packages"]),
    ],
    ids=["3.8", "free-threaded", "Debian", "Fedora", "Windows", "Windows venv"],
)
def test_layouts_are_read_without_a_working_interpreter(tmp_path, python, others, sites):
    touch(tmp_path, python, *others, *(f"{site}/x" for site in sites))
    assert layout_of(tmp_path / python, HOME=tmp_path).path == tuple(f"{tmp_path}/{site}" for site in sites)


def test_a_uv_project(tmp_path):
    touch(tmp_path, "uv.lock", ".venv/bin/python")
    (tmp_path / ".venv/pyvenv.cfg").write_text("uv = 0.8.17\nversion_info = 3.12.1\n")
    found = layout_of(tmp_path / ".venv").environment
    assert (found.kind, found.installer, found.version, found.has_pip) == ("venv", "uv", "3.12.1", False)
    assert found.uv_project == f"{tmp_path}/pyproject.toml"


def test_a_bad_python_gets_one_clear_line(tmp_path):
    (tmp_path / "text").write_text("hello")
    (tmp_path / "link").symlink_to("gone")
    script(tmp_path / "fails", "exit 3")
    script(tmp_path / "silent", "true")
    problems = {
        "absent": "no such file",
        "link": "a link to an interpreter that is gone",
        ".": "this folder holds no Python",
        "text": "not a Python interpreter",
        "fails": "ended with status 3",
        "silent": "not a working Python 3",
    }
    for name, problem in problems.items():
        with pytest.raises(InputError, match=f"^--python .*{problem}.*$"):
            layout_of(tmp_path / name)


def test_a_hanging_python_on_path_is_a_gap(tmp_path, monkeypatch):
    script(tmp_path / "python", "exec /bin/sleep 60")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    environment, (gap,) = inspect_environment(None, time.monotonic() + 0.1)
    assert environment is None
    assert gap.failed and "no answer in time" in gap.why


def test_a_managed_python_without_ensurepip_cannot_make_an_environment(tmp_path):
    touch(tmp_path, "bin/python3.12", "lib/python3.12/os.py", "lib/python3.12/EXTERNALLY-MANAGED")
    assert layout_of(tmp_path / "bin/python3.12").environment.lacks_venv
    touch(tmp_path, "lib/python3.12/ensurepip/__init__.py")
    environment = layout_of(tmp_path / "bin/python3.12").environment
    assert environment.externally_managed and not environment.lacks_venv
