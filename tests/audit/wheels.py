"""Fetches the vendors' wheels through pip, so that its index, mirror and proxy settings apply."""

import contextlib
import fnmatch
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from gpudoctor.versions import numbers

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
LINUX = [
    f"--platform={tag}_x86_64"
    for tag in ("manylinux1", "manylinux2014", "manylinux_2_25", "manylinux_2_27", "manylinux_2_28")
]


class Unreadable(Exception):
    """A fact could not be measured, which is never agreement."""


def _pip(*arguments, python):
    command = [*PIP, *arguments, *LINUX, f"--python-version={python}", "--only-binary=:all:"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR")]
        raise Unreadable(errors[0][:200] if errors else f"pip exited with {done.returncode}")
    return done.stdout


def published(project, python="3.12"):
    """Its releases, oldest first."""
    listing = re.search(r"Available versions: (.*)", _pip("index", "versions", project, python=python))
    return sorted(listing[1].split(", "), key=lambda version: numbers(version, 4))


class Wheel:
    """Unpacks only the members that are asked for."""

    def __init__(self, path):
        self.path = Path(path)

    def text(self, pattern):
        return self.extract(pattern).read_text()

    def extract(self, pattern):
        with zipfile.ZipFile(self.path) as archive:
            names = fnmatch.filter(archive.namelist(), pattern)
            if not names:
                raise Unreadable(f"{self.path.name} holds no {pattern}")
            file = self.path.with_name(Path(names[0]).name)
            with archive.open(names[0]) as member, file.open("wb") as copy:
                shutil.copyfileobj(member, copy)
        file.chmod(0o700)
        return file


@contextlib.contextmanager
def fetched(project, version, python="3.12"):
    """The wheel is deleted afterwards: together they fill tens of gigabytes."""
    with tempfile.TemporaryDirectory(prefix="gpudoctor-audit-") as folder:
        options = ["--quiet", "--no-deps", "--no-cache-dir", f"--dest={folder}"]
        # "==" would also take a local variant, such as 2.13.0+cpu from another index.
        _pip("download", f"{project}==={version}", *options, python=python)
        yield Wheel(next(Path(folder).glob("*.whl")))
