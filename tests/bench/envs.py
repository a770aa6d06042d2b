"""What `envs` costs beside one `check`, and what looking for projects and applications costs a plain one.

Run it with `make bench-envs INSPECT=path/to/venv/bin/python`. Times are of the processor, children included.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.core.commands import GPUDOCTOR

ROUNDS = 5
# A plain check, which then tells the share of its own time that went into the searches and their modules.
METERED = """
import importlib, sys, time
from gpudoctor.cli.app import run
import gpudoctor.catalog, gpudoctor.probes.loader, gpudoctor.probes.platforms  # needed anyway
spent = []
def metered(function):
    def call(*arguments):
        start = time.thread_time()
        try:
            return function(*arguments)
        finally:
            spent.append(time.thread_time() - start)
    return call
for module, name in (
    ("python.projects", "environments_here"), ("applications.find", "with_applications"),
    ("containers", "with_containers"), ("folder_files", "folder_files"),
    ("python.neighbours", "neighbours_of"),
):
    module = metered(importlib.import_module)("gpudoctor.probes." + module)
    setattr(module, name, metered(getattr(module, name)))
run(["check", "--json"])
sys.stderr.write(str(sum(spent) / time.process_time()))
"""


def make_twins(prefix, folder, count):
    """Virtual environments whose packages are links to the real one's, under paths of their own."""
    for number in range(count):
        twin = folder / f"project-{number}/.venv"
        (twin / "bin").mkdir(parents=True)
        shutil.copy(prefix / "pyvenv.cfg", twin)
        (twin / "bin/python").symlink_to((prefix / "bin/python").resolve())
        (twin / "lib").symlink_to(prefix / "lib")


def measured(command, options):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    return used() - before, done


def cost_of_envs(folder, options):
    seconds, done = measured([GPUDOCTOR, "envs", "--json", folder], options)
    rows = json.loads(done.stdout)["environments"]
    if sum(bool(row["builds"]) and "project-" in row["path"] for row in rows) != len(os.listdir(folder)):
        sys.exit("Some rows have no framework: name a virtual environment with one")
    return seconds


def main(python, home):
    prefix = Path(os.path.abspath(python)).parents[1]
    (home / "empty").mkdir()
    options = {"cwd": home / "empty", "env": {"HOME": str(home), "PATH": "/usr/bin:/bin"}}
    for count in (20, 200):
        make_twins(prefix, home / str(count), count)
    check = [GPUDOCTOR, "check", "--json", "--python", prefix]
    rounds = [(measured(check, options)[0], cost_of_envs(home / "20", options)) for _ in range(ROUNDS)]
    one, twenty = map(statistics.median, zip(*rounds, strict=True))
    two_hundred = cost_of_envs(home / "200", options)  # long enough to be steady in one run
    print(f"20 environments: {twenty:.2f} s / {one:.2f} s of one check = {twenty / one:.1f} (limit 4)")
    print(f"200 environments: {two_hundred:.2f} s / {twenty:.2f} s = {two_hundred / twenty:.1f} (limit 10)")
    plain = [float(measured([sys.executable, "-c", METERED], options)[1].stderr) for _ in range(ROUNDS)]
    share = statistics.median(plain)
    print(f"A plain check spends {share:.1%} of its time on looking for them and for applications (limit 3%)")
    return int(twenty > 4 * one or two_hundred > 10 * twenty or share > 0.03)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1], Path(scratch)))
