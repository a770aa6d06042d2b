#!/usr/bin/env python3
"""nvidia-smi. Like the real one, it knows only what the NVML on the loader's path tells it."""

import ctypes
import sys
import time
from ctypes import byref, c_uint, c_ulonglong

FACTS: dict = {}
BRANCH = int(FACTS["version"].split(".")[0])
DRIVER_LABEL, CUDA_LABEL = (
    ("KMD Version", "CUDA UMD Version") if BRANCH >= 610 else ("Driver Version", "CUDA Version")
)
NOT_LOADED = (
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
    "Make sure that the latest NVIDIA driver is installed and running.\n"
)
NO_LIBRARY = "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system."
REASONS = {
    "gpu_idle": 0x1, "sw_power_cap": 0x4, "hw_slowdown": 0x8, "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40, "hw_power_brake_slowdown": 0x80,
}  # fmt: skip
UNITS = {"memory.": "MiB", "utilization.": "%", "fan.": "%", "power.": "W", "clocks.": "MHz"}
ALIASES = {
    "gpu_name": "name", "gpu_uuid": "uuid", "gpu_bus_id": "pci.bus_id", "clocks.sm": "clocks.current.sm",
    "pcie.link.gen.gpucurrent": "pcie.link.gen.current", "enforced.power.limit": "power.limit",
}  # fmt: skip


def fail(message, status):
    print(message)
    sys.exit(status)


def text(function, *before):
    buffer = ctypes.create_string_buffer(96)
    function(*before, buffer, 96)
    return buffer.value.decode()


def read_gpu(nvml, handle, driver, count):
    """The fields of --query-gpu. None is "not available"."""

    def get(name, *before, outputs=1, pick=0, form=lambda value: value):
        values = [c_ulonglong() for _ in range(outputs)]
        function = getattr(nvml, f"nvmlDeviceGet{name}", None)
        return (
            None
            if not function or function(handle, *before, *map(byref, values))
            else form(values[pick].value)
        )

    def state(value):
        return "Enabled" if value else "Disabled"

    def watts(value):
        return f"{value / 1000:.2f}"

    memory, pci = (c_ulonglong * 3)(), ctypes.create_string_buffer(68)
    nvml.nvmlDeviceGetMemoryInfo(handle, memory)
    nvml.nvmlDeviceGetPciInfo_v3(handle, pci)
    total, free, used = (size >> 20 for size in memory)
    reasons = get("CurrentClocksThrottleReasons")
    fields = {
        "timestamp": time.strftime("%Y/%m/%d %H:%M:%S.000"),
        "driver_version": driver,
        "count": count,
        "index": get("Index"),
        "name": text(nvml.nvmlDeviceGetName, handle),
        "uuid": text(nvml.nvmlDeviceGetUUID, handle),
        "serial": None,
        "vbios_version": text(nvml.nvmlDeviceGetVbiosVersion, handle),
        "pci.bus_id": pci.raw[36:].rstrip(b"\0").decode().upper(),
        "pci.device_id": f"0x{int.from_bytes(pci.raw[28:32], 'little'):08X}",
        "memory.total": total,
        "memory.free": free,
        "memory.used": used - total // 64,
        "memory.reserved": total // 64,
        "pstate": get("PerformanceState", form="P{}".format),
        "utilization.gpu": get("UtilizationRates", form=lambda pair: pair & 0xFFFFFFFF),
        "utilization.memory": get("UtilizationRates", form=lambda pair: pair >> 32),
        "temperature.gpu": get("Temperature", 0),
        "fan.speed": get("FanSpeed"),
        "power.draw": get("PowerUsage", form=watts),
        "power.limit": get("EnforcedPowerLimit", form=watts),
        "clocks.current.sm": get("ClockInfo", 1),
        "clocks.max.sm": get("MaxClockInfo", 1),
        "persistence_mode": get("PersistenceMode", form=state),
        "display_active": "Disabled",
        "compute_mode": "Default",
        "pcie.link.gen.current": get("CurrPcieLinkGeneration"),
        "pcie.link.gen.max": get("MaxPcieLinkGeneration"),
        "pcie.link.width.current": get("CurrPcieLinkWidth"),
        "pcie.link.width.max": get("MaxPcieLinkWidth"),
        "ecc.mode.current": get("EccMode", outputs=2, form=state),
        "ecc.errors.uncorrected.volatile.total": get("TotalEccErrors", 1, 0),
        "ecc.errors.uncorrected.aggregate.total": get("TotalEccErrors", 1, 1),
        "ecc.errors.corrected.volatile.total": get("TotalEccErrors", 0, 0),
        "remapped_rows.pending": get(
            "RemappedRows", outputs=4, pick=2, form=lambda value: "Yes" if value else "No"
        ),
        "mig.mode.current": get("MigMode", outputs=2, form=state),
        "replays": get("PcieReplayCounter"),
    }
    if BRANCH >= 510:
        fields["compute_cap"] = ".".join(str(get("CudaComputeCapability", outputs=2, pick=n)) for n in (0, 1))
    if BRANCH >= 525:
        fields["pcie.link.gen.gpumax"] = get("GpuMaxPcieLinkGeneration")
        fields["pcie.link.gen.hostmax"] = host_generation(fields["pci.bus_id"][4:].lower())
    for family in ["clocks_throttle_reasons"] + ["clocks_event_reasons"] * (BRANCH >= 535):
        fields[f"{family}.active"] = f"0x{reasons:016X}"
        fields |= {
            f"{family}.{name}": "Active" if reasons & bit else "Not Active" for name, bit in REASONS.items()
        }
    return fields


def host_generation(slot):
    try:
        with open(f"/sys/bus/pci/devices/{slot}/../max_link_speed") as file:
            return ["2.5", "5.0", "8.0", "16.0", "32.0", "64.0"].index(file.read().split()[0]) + 1
    except OSError:
        return None


def query(gpus, names, form):
    def unit(name):
        return next((unit for prefix, unit in UNITS.items() if name.startswith(prefix)), "")

    def cell(gpu, name):
        return (
            "[N/A]" if gpu[name] is None else f"{gpu[name]} {'' if 'nounits' in form else unit(name)}".strip()
        )

    names = [ALIASES.get(name.strip(), name.strip()) for name in names.split(",")]
    for name in names:
        if name not in gpus[0] or name == "replays":
            fail(f'Field "{name}" is not a valid field to query.\n', 2)
    if "noheader" not in form:
        print(", ".join(f"{name} [{unit(name)}]" if unit(name) else name for name in names))
    for gpu in gpus:
        print(", ".join(cell(gpu, name) for name in names))


def table(gpus, driver, cuda):
    def show(value, suffix=""):
        return "N/A" if value is None else f"{value}{suffix}"

    edge, rule = f"+{'-' * 89}+", f"+{'-' * 41}+{'-' * 24}+{'-' * 22}+"
    print(time.strftime("%a %b %e %H:%M:%S %Y       "), edge, sep="\n")
    versions = f"{DRIVER_LABEL}: {driver:{14 if BRANCH >= 610 else 15}}{CUDA_LABEL}: {cuda}"
    print(f"| NVIDIA-SMI {FACTS['version']:23}{versions:54}|", rule, sep="\n")
    print("| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |")
    print("| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |")
    print(f"|{'':41}|{'':24}|{'MIG M. ':>22}|\n|{'=' * 41}+{'=' * 24}+{'=' * 22}|")
    for gpu in gpus:
        name = gpu["name"] if len(gpu["name"]) <= 30 else gpu["name"][:27] + "..."
        persistence = "On " if gpu["persistence_mode"] == "Enabled" else "Off"
        errors = show(gpu["ecc.errors.uncorrected.volatile.total"])
        power = f"{float(gpu['power.draw']):.0f}W / {float(gpu['power.limit']):4.0f}W"
        memory = f"{gpu['memory.used']}MiB / {gpu['memory.total']:6}MiB"
        print(f"| {gpu['index']:3}  {name:30} {persistence} |   {gpu['pci.bus_id']} Off | {errors:>20} |")
        print(
            f"|{show(gpu['fan.speed'], '%'):>4} {gpu['temperature.gpu']:4}C {gpu['pstate']:>5} {power:>23} |"
            f" {memory:>22} | {show(gpu['utilization.gpu'], '%'):>7}      Default |"
        )
        print(f"|{'':41}|{'':24}| {show(gpu['mig.mode.current']):>20} |", rule, sep="\n")
    print("", edge, f"| {'Processes:':88}|", sep="\n")
    print("|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |")
    print(
        f"|        ID   ID{'Usage':>68}      |\n|{'=' * 89}|\n|  {'No running processes found':87}|\n{edge}"
    )


def report(gpus, driver, cuda):
    """The part of `nvidia-smi -q` that concerns versions, the link, memory and slowdowns."""

    def section(rows, depth=0):
        for key, value in rows.items():
            if isinstance(value, dict):
                print("    " * depth + key)
                section(value, depth + 1)
            else:
                print(f"{'    ' * depth + key:55}: {'N/A' if value is None else value}")

    print("\n==============NVSMI LOG==============\n")
    section({"Timestamp": time.ctime(), DRIVER_LABEL: driver, CUDA_LABEL: cuda, "Attached GPUs": len(gpus)})
    for gpu in gpus:
        generations = {"Max": "max", "Current": "current", "Device Max": "gpumax", "Host Max": "hostmax"}
        link = {
            "PCIe Generation": {label: gpu.get(f"pcie.link.gen.{key}") for label, key in generations.items()},
            "Link Width": {key.title(): f"{gpu[f'pcie.link.width.{key}']}x" for key in ("max", "current")},
        }
        slowdowns = {
            "Idle": "gpu_idle",
            "HW Slowdown": "hw_slowdown",
            "HW Thermal Slowdown": "hw_thermal_slowdown",
            "HW Power Brake Slowdown": "hw_power_brake_slowdown",
        }
        rows = {
            "Product Name": gpu["name"],
            "MIG Mode": {"Current": gpu["mig.mode.current"]},
            "GPU UUID": gpu["uuid"],
            "PCI": {
                "Bus Id": gpu["pci.bus_id"],
                "GPU Link Info": link,
                "Replays Since Reset": gpu["replays"],
            },
            "Performance State": gpu["pstate"],
            "Clocks Event Reasons": {
                label: gpu[f"clocks_throttle_reasons.{key}"] for label, key in slowdowns.items()
            },
            "FB Memory Usage": {
                key.title(): f"{gpu[f'memory.{key}']} MiB" for key in ("total", "used", "free")
            },
        }
        section({f"GPU {gpu['pci.bus_id']}": rows})


def parse(words):
    options, words = {}, list(words)
    while words:
        name, equals, value = words.pop(0).partition("=")
        if name in ("-i", "--id", "-d", "--display", "--format", "--query-gpu", "--query-compute-apps"):
            options[name] = value if equals or not words else words.pop(0)
        elif name in ("-L", "--list-gpus", "-q", "--query", "--version"):
            options[name] = ""
        else:
            fail(f"ERROR: Option {name} is not recognized. Please run 'nvidia-smi -h'.\n", 2)
    return options


def main():
    options = parse(sys.argv[1:])
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        fail(NO_LIBRARY, 12)
    nvml.nvmlErrorString.restype = ctypes.c_char_p
    if status := nvml.nvmlInit_v2():
        message = f"Failed to initialize NVML: {nvml.nvmlErrorString(status).decode()}"
        if status == 18 and BRANCH >= 535:
            message += f"\nNVML library version: {'.'.join(FACTS['version'].split('.')[:2])}"
        fail(NOT_LOADED if status == 9 else message, 255 if status == 17 else status)
    number, count = c_uint(), c_uint()
    nvml.nvmlSystemGetCudaDriverVersion(byref(number))
    nvml.nvmlDeviceGetCount_v2(byref(count))
    driver, cuda = (
        text(nvml.nvmlSystemGetDriverVersion),
        f"{number.value // 1000}.{number.value % 1000 // 10}",
    )
    if "--version" in options:
        rows = {"NVIDIA-SMI version": FACTS["version"], "NVML version": ".".join(driver.split(".")[:2]),
                "DRIVER version": driver, "CUDA Version": cuda}  # fmt: skip
        if BRANCH >= 610:
            del rows["CUDA Version"]
            rows["DRIVER version"] = 'Deprecated, see "KMD version" instead'
            rows["CUDA version"] = 'Deprecated, see "CUDA UMD version" instead'
            rows |= {"KMD version": driver, "CUDA UMD version": cuda}
        fail("\n".join(f"{key:20}: {value}" for key, value in rows.items()), 0)

    gpus, wanted = [], options.get("-i", options.get("--id"))
    for index in range(count.value):
        handle = ctypes.c_void_p()
        if nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(handle)):
            slot = FACTS["slots"][index]
            print(f"Unable to determine the device handle for GPU{index}: {slot}: Unknown Error")
            continue
        gpu = read_gpu(nvml, handle, driver, count.value)
        if wanted is None or {str(index), gpu["uuid"], gpu["pci.bus_id"]} & set(wanted.split(",")):
            gpus.append(gpu)
    if not gpus:
        fail("No devices were found", 6)
    if "--query-gpu" in options:
        query(gpus, options["--query-gpu"], options.get("--format", ""))
    elif "--query-compute-apps" in options:
        if "noheader" not in options.get("--format", ""):
            print(options["--query-compute-apps"].replace(",", ", "))
    elif options.keys() & {"-L", "--list-gpus"}:
        for gpu in gpus:
            print(f"GPU {gpu['index']}: {gpu['name']} (UUID: {gpu['uuid']})")
    else:
        (report if options.keys() & {"-q", "--query"} else table)(gpus, driver, cuda)


main()
