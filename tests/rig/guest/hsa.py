#!/usr/bin/env python3
"""Lists GPUs as the ROCm runtime does. As a program, it is rocminfo."""

import os
import re
import sys

FACTS: dict = {}
NODES = "/sys/class/kfd/kfd/topology/nodes"


def properties(path):
    with open(f"{path}/properties") as file:
        return {key: int(value) for key, value in map(str.split, file)}


def select(devices, variable):
    """The list ends at its first invalid entry."""
    if variable not in os.environ:
        return devices
    chosen = []
    for entry in os.environ[variable].split(","):
        if not entry.strip().isdigit() or int(entry) >= len(devices):
            break
        chosen.append(devices[int(entry)])
    return chosen


def agents():
    """Raises OSError when the runtime cannot start."""
    if "dxg" in FACTS:  # WSL has no KFD, and only a runtime built for it finds the GPUs
        open("/dev/dxg", "r+b", buffering=0).close()
        return [] if os.path.exists(f"{os.path.dirname(__file__)}/lib/libhsa-runtime64.so") else FACTS["dxg"]
    open("/dev/kfd", "r+b", buffering=0).close()
    override = os.environ.get("HSA_OVERRIDE_GFX_VERSION")
    if override and not re.fullmatch(r"\d+\.\d+\.\d+", override):
        raise OSError(0, "invalid HSA_OVERRIDE_GFX_VERSION")
    found = []
    for number, name in enumerate(FACTS["names"], 1):
        node = properties(f"{NODES}/{number}")
        target = node["gfx_target_version"]
        native = (target // 10000, target // 100 % 100, target % 100)
        major, minor, step = version = tuple(map(int, override.split("."))) if override else native
        # An override only works within a family, and CDNA targets are each their own.
        depth = {9: 3 - (native == (9, 0, 12)), 10: 2}.get(native[0], 1)
        memory = properties(f"{NODES}/{number}/mem_banks/0")["size_in_bytes"]
        if os.access(f"/dev/dri/renderD{node['drm_render_minor']}", os.R_OK | os.W_OK):
            arch = f"gfx{major}{minor:x}{step:x}"
            found.append({"name": name, "arch": arch, "major": major, "minor": minor, "memory": memory})
            found[-1]["misread"] = version[:depth] != native[:depth]
    return select(found, "ROCR_VISIBLE_DEVICES")


def hip_devices():
    try:
        variable = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
        return select(agents(), variable)
    except OSError:
        return []


def main():
    if "dxg" not in FACTS and not os.path.exists("/sys/module/amdgpu"):
        print("ROCk module is NOT loaded, possibly no GPU devices")
        return 1
    print("WSL environment detected." if "dxg" in FACTS else "ROCk module is loaded")
    try:
        gpus = agents()
    except OSError as error:
        if error.errno:
            print(f"Unable to open /dev/kfd read-write: {error.strerror}")
        else:
            print("hsa api call failure\nCall returned HSA_STATUS_ERROR_OUT_OF_RESOURCES")
        return 1
    print("==========\nHSA Agents\n==========")
    cpu = {"name": "AMD Ryzen Processor", "arch": "AMD Ryzen Processor"}
    for number, agent in enumerate([cpu, *gpus]):
        print(f"*******\nAgent {number + 1}\n*******")
        kind = "GPU" if number else "CPU"
        rows = {
            "Name": agent["arch"],
            "Marketing Name": agent["name"],
            "Vendor Name": "AMD" if number else "CPU",
        }
        for key, value in (rows | {"Node": number, "Device Type": kind}).items():
            print(f"  {key + ':':25}{value!s:35}")
        if number:
            print(f"  ISA Info:\n    ISA 1\n      {'Name:':25}amdgcn-amd-amdhsa--{agent['arch']}")
    print("*** Done ***")
    return 0


if __name__ == "__main__":
    sys.exit(main())
