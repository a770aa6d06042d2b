"""Where a distribution's files go: site-packages, the user site, any folder, or a source tree."""

import json

from tests.rig.case import Host, Package
from tests.rig.machine import PYTHON_VERSION, SITE, Machine, guest
from tests.rig.system.host import home


def is_editable(package: Package) -> bool:
    return package.location.startswith("editable")


def site(host: Host, package: Package) -> str:
    """The folder on sys.path that holds its dist-info."""
    if package.location == "user":
        return f"{home(host)}/.local/lib/python{PYTHON_VERSION}/site-packages"
    return package.location if package.location.startswith("/") else SITE


def move(files: Machine, folder: str) -> None:
    """Files are laid out under SITE first. Their links and search paths are relative, so they can move."""
    files.entries = {folder + path.removeprefix(SITE): entry for path, entry in files.entries.items()}


def make_editable(machine: Machine, files: Machine, host: Host, package: Package, top: list[str]) -> str:
    """Moves the files to a source tree, leaves setuptools' pointer to it, and returns direct_url.json."""
    source, name = f"{home(host)}/src/{package.key}", package.key.replace("-", "_")
    move(files, source)
    machine.entries |= files.entries
    files.entries = {}
    line = source
    if package.location == "editable-finder":
        finder = f"__editable___{name}_{package.version.replace('.', '_').replace('+', '_')}_finder"
        mapping = {each: f"{source}/{each}" for each in top}
        code = guest("editable_finder.py").replace("str] = {}", f"str] = {mapping!r}")
        files.write(f"{SITE}/{finder}.py", code)
        line = f"import {finder}; {finder}.install()"
    files.write(f"{SITE}/__editable__.{name}-{package.version}.pth", f"{line}\n")
    return json.dumps({"dir_info": {"editable": True}, "url": f"file://{source}"})
