"""The vendors' own programs, where they are installed."""

import glob
import os
import re
import shutil
import subprocess

import pytest


def find(name):
    versioned = sorted(glob.glob(f"/usr/bin/{name}-[0-9]*"))
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/local/cuda/bin") or next(
        reversed(versioned), None
    )


def need(name):
    return find(name) or pytest.skip(f"{name} is not installed")


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def listed_by_cuobjdump(cuobjdump, path):
    """Its names for family-specific cubins lack the f."""
    listing = subprocess.run(
        [cuobjdump, "--list-elf", "--list-ptx", path], capture_output=True, text=True
    ).stdout
    found = re.findall(r"sm_(\d+[af]?)\.(cubin|ptx)$", listing, re.MULTILINE)
    return {f"{'sm' if kind == 'cubin' else 'compute'}_{number}" for number, kind in found}


def as_cuobjdump_names(targets):
    return {each.removesuffix("f") if each.startswith("sm") else each for each in targets}
