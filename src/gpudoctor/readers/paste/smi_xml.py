"""`nvidia-smi -q -x`, whole or cut short."""

import contextlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from gpudoctor.readers.paste.smi_fields import SLOWDOWNS, gpu_from, host_from, snapshot_from, total
from gpudoctor.readers.paste.values import Lines, sections
from gpudoctor.snapshot import Snapshot

MARKS = ("<nvidia_smi_log>", "<gpu id=")

_ROOT = "<nvidia_smi_log>"
_LINK = "pci/pci_gpu_link_info"
_PATHS = {
    "product_name": "name",
    "persistence_mode": "persistence_mode",
    "mig_mode/current_mig": "mig.mode.current",
    "driver_model/current_dm": "driver_model.current",
    "gpu_virtualization_mode/virtualization_mode": "virtualization_mode",
    "pci/pci_device_id": "pci.device_id",
    f"{_LINK}/pcie_gen/max_link_gen": "pcie.link.gen.max",
    f"{_LINK}/pcie_gen/current_link_gen": "pcie.link.gen.current",
    f"{_LINK}/pcie_gen/max_device_link_gen": "pcie.link.gen.gpumax",
    f"{_LINK}/pcie_gen/max_host_link_gen": "pcie.link.gen.hostmax",
    f"{_LINK}/link_widths/max_link_width": "pcie.link.width.max",
    f"{_LINK}/link_widths/current_link_width": "pcie.link.width.current",
    "pci/replay_counter": "pcie.replays",
    "performance_state": "pstate",
    "fb_memory_usage/total": "memory.total",
    "fb_memory_usage/used": "memory.used",
    "utilization/gpu_util": "utilization.gpu",
    "retired_pages/pending_retirement": "retired_pages.pending",
    "remapped_rows/remapped_row_pending": "remapped_rows.pending",
    "remapped_rows/remapped_row_failure": "remapped_rows.failure",
    "temperature/gpu_temp": "temperature.gpu",
    **{
        f"clocks_{word}_reasons/clocks_{word}_reason_{name}": f"clocks_event_reasons.{name}"
        for word in ("event", "throttle")
        for name in SLOWDOWNS
    },
}


def read(lines: Lines) -> Iterator[Snapshot]:
    for section in sections(lines, lambda line: _ROOT in line):
        log = _parse("\n".join(section))
        gpus = [_fields(gpu, index) for index, gpu in enumerate(log.iterfind("gpu"))]
        driver = _text(log, "kmd_version") or _text(log, "driver_version")
        cuda = _text(log, "cuda_umd_version") or _text(log, "cuda_version")
        if gpus or driver:
            yield snapshot_from(map(gpu_from, gpus), driver, cuda, host_from(gpus[0] if gpus else {}))


def _parse(text: str) -> Element:
    """All that comes before the first flaw. Starting at the root leaves out any DTD, and so any entity."""
    parser: XMLPullParser[Element] = XMLPullParser(events=["start"])
    with contextlib.suppress(ParseError):
        parser.feed(text[text.index(_ROOT) :].replace("&", "&amp;"))
    root = next(parser.read_events())[-1]
    assert isinstance(root, Element)
    return root


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _fields(gpu: Element, index: int) -> dict[str, str]:
    fields = {name: value for path, name in _PATHS.items() if (value := _text(gpu, path))}
    counters = [each for each in gpu.iterfind("ecc_errors/volatile/*") if "uncorrectable" in each.tag]
    counters += gpu.iterfind("ecc_errors/volatile/double_bit/total")
    fields["ecc.errors.uncorrected.volatile.total"] = total(each.text for each in counters)
    instances = len(gpu.findall("mig_devices/mig_device"))
    if instances or "pci.device_id" in fields:  # the paste goes on past the place of the MIG devices
        fields["mig.instances"] = str(instances)
    return fields | {"index": str(index), "pci.bus_id": gpu.get("id", "")}
