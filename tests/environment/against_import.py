"""Compares what gpudoctor reads with what real frameworks say when imported, and with cuobjdump.

    python -m tests.environment.against_import PYTHON...

Needs no GPU. Exits 1 if anything differs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.environment.inspecting import inspect_environment

# Each runs in the inspected Python and sets `said`.
QUESTIONS = {
    "torch": """
import torch
said = {"version": torch.__version__, "runtime": torch.version.cuda}
if torch.version.cuda:
    said["targets"] = torch._C._cuda_getArchFlags().split()
    said["cudnn"] = "%d.%d.%d" % torch._C._cudnn.getCompileVersion()
    torch._C._cudnn.getRuntimeVersion()
""",
    "tensorflow": """
import tensorflow as tf
info = tf.sysconfig.get_build_info()
said = {"version": tf.__version__, "backend": "cuda" if info["is_cuda_build"] else "cpu"}
if "cuda_version" in info:
    said.update(runtime=info["cuda_version"], cudnn=info["cudnn_version"])
""",
    "jax": """
import importlib, jax
versions = importlib.import_module(sys.argv[1].replace("-", "_") + "._versions")
said = {"version": jax.__version__, "runtime": str(versions.cuda_runtime_build_version() // 1000)}
said["cudnn"] = "%d.%d" % divmod(versions.cudnn_build_version() // 100, 100)
""",
    "cupy": """
import cupy
from cupy_backends.cuda.api import driver
said = {"version": cupy.__version__, "runtime": str(driver.get_build_version() // 1000)}
""",
    "onnxruntime": """
import onnxruntime
cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
said = {"version": onnxruntime.__version__, "backend": "cuda" if cuda else "cpu"}
if getattr(onnxruntime, "cuda_version", ""):
    said["runtime"] = onnxruntime.cuda_version
""",
}
ANSWER = """
said["mapped"] = [line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if ".so" in line]
print(json.dumps(said))
"""
HOLDERS = {"tensorflow": "libtensorflow_cc.so.2"}  # where the targets were not read from a binary


def ask(python, build):
    program = f"import json, sys\n{QUESTIONS[build.name]}{ANSWER}"
    done = subprocess.run([python, "-c", program, build.distribution or ""], capture_output=True, text=True)
    if done.returncode:
        return {"import": (re.findall(r"\w+Error: .+", done.stderr) or [done.stderr])[0]}
    return json.loads(done.stdout.splitlines()[-1])


def comparisons(python, build):
    """What was compared, our reading, theirs, and whether they agree."""
    said = ask(python, build) if build.name in QUESTIONS else {}
    if failure := said.pop("import", None):
        missing = [need.soname for need in build.libraries if need.needed_for == "import" and not need.copies]
        yield "import", missing, failure, bool(missing)
    mapped = {os.path.realpath(path) for path in said.pop("mapped", ())}
    for key, theirs in said.items():
        ours = list(build.targets) if key == "targets" else getattr(build, key)
        yield key, ours, theirs, ours == theirs or f"{ours}.".startswith(f"{theirs}.")
    if build.name == "torch" and build.libraries:
        files = {os.path.realpath(need.copies[0].path) for need in build.libraries if need.copies}
        yield "files that load", len(files), len(files & mapped), files <= mapped
    elif build.backend == "cuda" and build.targets and shutil.which("cuobjdump"):
        held = dumped_targets(build)
        yield "targets", list(build.targets), sorted(held), {t.rstrip("af") for t in build.targets} <= held


def dumped_targets(build):
    site, name = Path(build.location).parent, HOLDERS.get(build.name, build.origin)
    path = next(site.glob(f"{build.name.replace('-', '_')}*/**/{name}"))
    held = set()
    for option, kind in (("--list-elf", "sm"), ("--list-ptx", "compute")):
        listing = subprocess.run(["cuobjdump", option, path], capture_output=True, text=True).stdout
        held |= {f"{kind}_{number}" for number in re.findall(r"\.sm_(\d+)", listing)}
    return held


def main(pythons):
    differences = 0
    for python in pythons:
        environment, _ = inspect_environment(python, time.monotonic() + 60)
        for build in environment.builds:
            for what, ours, theirs, agree in comparisons(environment.python, build):
                differences += not agree
                print(f"{'ok  ' if agree else 'DIFF'} {build.label}: {what}: read {ours}, found {theirs}")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
