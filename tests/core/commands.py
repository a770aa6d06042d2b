"""Runs the installed command as a user would."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GPUDOCTOR = str(Path(sys.executable).with_name("gpudoctor"))
HEALTHY, LIMITED = (str(ROOT / "examples" / name) for name in ("h100-healthy.json", "rtx4060-cuda-11.8.json"))


def gpudoctor(*arguments, env=None, **options):
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "stdin": subprocess.DEVNULL,
        "cwd": ROOT,
    } | options
    variables = {name: value for name, value in (os.environ | (env or {})).items() if value is not None}
    command = [GPUDOCTOR, *map(str, arguments)]
    return subprocess.run(command, env=variables, encoding="utf-8", timeout=120, check=False, **options)


def assert_one_line_error(done, *words):
    assert done.returncode == 2, done.stderr
    assert not done.stdout
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr
