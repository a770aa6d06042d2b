"""What nvidia-smi prints in place of its table, and /proc/driver/nvidia/version, which people add."""

import re
from collections.abc import Iterator

from gpudoctor.readers.paste.smi_fields import ORIGIN
from gpudoctor.readers.paste.values import ADDRESS, Lines, pci_address
from gpudoctor.snapshot import Gpu, Health, Module, NvidiaDriver, Snapshot, Start
from gpudoctor.snapshot.symptoms import NVML_SEES_NO_GPU

MARKS = ("NVML", "NVIDIA-SMI has", "No devices were found", "device handle for GPU", "NVRM version:")

_NVML_CODES = {
    "Failed to initialize NVML: Driver/library version mismatch": 18,
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver": 9,
    "Failed to initialize NVML: Driver Not Loaded": 9,
    "Failed to initialize NVML: Insufficient Permissions": 4,
    "Failed to initialize NVML: GPU access blocked by the operating system": 17,
    "Failed to initialize NVML: Unknown Error": 999,
}
_LOST = re.compile(rf"Unable to determine the device handle for GPU ?(?:\d{{1,3}}: )?({ADDRESS})")
_MODULE = re.compile(r"NVRM version: NVIDIA UNIX (Open )?(?:\S+ ){2,4}?(\d{3}\.\d{1,3}(?:\.\d{1,3})?)\b")


def read(lines: Lines) -> Iterator[Snapshot]:
    text = "\n".join(lines)
    for message, code in _NVML_CODES.items():
        if message in text:
            yield _driver(NvidiaDriver(nvml_start=Start("error", code, detail=message)))
    if "No devices were found" in lines:
        yield Snapshot(source="paste", gaps=(NVML_SEES_NO_GPU,))
    if lost := dict.fromkeys(map(pci_address, _LOST.findall(text))):
        gpus = (Gpu("nvidia", address=each, health=Health(lost=True), origins=(ORIGIN,)) for each in lost)
        yield Snapshot(source="paste", gpus=tuple(gpus))
    if loaded := _MODULE.search(text):
        module = Module(version=loaded[2], flavor="open" if loaded[1] else "proprietary")
        yield _driver(NvidiaDriver(version=module.version, module=module, module_loaded=True))


def _driver(driver: NvidiaDriver) -> Snapshot:
    return Snapshot(source="paste", nvidia=driver)
