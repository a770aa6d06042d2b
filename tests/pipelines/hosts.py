"""What a run of the Ansible role needs with no network: machines held open, wheels, and a Python to bring."""

import contextlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from tests.e2e import machines
from tests.rig import casebook
from tests.rig.launch import ROOT

PLAYBOOK = ROOT / "deploy/ansible/check.yml"


@contextlib.contextmanager
def held_open(name, folder, changes=None, setup="true", share=()):
    """Gives the id of a process inside the case's machine, which lives until its input closes."""
    case = folder / f"{name}-{os.urandom(4).hex()}.json"
    case.write_text(json.dumps(casebook.altered(casebook.table(machines.PATHS[name]), changes or {})))
    rig = [sys.executable, "-m", "tests.rig", "run", *(f"--share={path}" for path in share), str(case)]
    command = [*rig, "--", "sh", "-c", f"{setup} && echo ready && exec cat"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield _children(_children(process.pid)[0])[0]  # rig > init > the command


def _children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return sorted(found)


def make_wheels(folder):
    """Builds gpudoctor's wheel, and packs the installed dependencies and pip back into theirs."""
    folder.mkdir()
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    for name in {"pip", *_dependencies("gpudoctor")}:
        _repack(importlib.metadata.distribution(name), folder)
    return folder


def _dependencies(name):
    for requirement in map(Requirement, importlib.metadata.requires(name) or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield requirement.name
            yield from _dependencies(requirement.name)


def _repack(distribution, folder):
    tag = re.findall(r"^Tag: (\S+)", distribution.read_text("WHEEL"), re.MULTILINE)[-1]
    name = re.sub(r"[-.]", "_", distribution.name).lower()
    with zipfile.ZipFile(folder / f"{name}-{distribution.version}-{tag}.whl", "w") as wheel:
        for file in distribution.files:
            if file.parts[0] != ".." and file.suffix != ".pyc":
                wheel.write(file.locate(), str(file))


def make_python_archive(path):
    """This interpreter, laid out as python-build-standalone does."""
    unwanted = {"site-packages", "dist-packages", "test", "idlelib", "__pycache__"}
    library = Path(sysconfig.get_path("stdlib"))

    def keep(member):
        return None if Path(member.name).name in unwanted or member.name.endswith(".a") else member

    with tarfile.open(path, "w", dereference=True) as archive:
        archive.add(sys.executable, "python/bin/python3")
        archive.add(library, f"python/{library.relative_to(sys.base_prefix)}", filter=keep)
        for shared in library.parent.glob("lib*.so*") if Path(sys.base_prefix, "conda-meta").exists() else ():
            archive.add(shared, f"python/lib/{shared.name}")  # conda's Python uses none of the system's
    return path


def play(folder, hosts, **variables):
    """Runs the real playbook on `hosts`, each with its own variables. Gives the output and the recap."""
    inventory = {"all": {"hosts": hosts, "vars": {"ansible_connection": "nsenter", "ansible_become": False}}}
    (folder / "inventory.json").write_text(json.dumps(inventory))
    (folder / "ansible.cfg").write_text(
        f"[defaults]\nconnection_plugins = {Path(__file__).with_name('ansible_plugins')}\n"
        f"local_tmp = {folder}/tmp\nremote_tmp = /tmp\npipelining = true\nnocolor = true\n"
    )
    program = Path(sys.executable).with_name("ansible-playbook")
    done = subprocess.run(
        [program, "-i", "inventory.json", "-e", json.dumps(variables, default=str), PLAYBOOK],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(folder), "LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    recap = {
        host: {key: int(count) for key, count in re.findall(r"(\w+)=(\d+)", counts)}
        for host, counts in re.findall(r"^(\S+)\s+: (ok=.*)", done.stdout, re.MULTILINE)
    }
    return done.stdout + done.stderr, recap
