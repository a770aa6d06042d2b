"""Recent Xid errors in the kernel log."""

import os
import re

_RECENT_S = 24 * 3600
_RECORD_LIMIT = 50_000
# 4,1024,5081234567,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=...
_XID = re.compile(rb"^\d+,\d+,(\d+),[^;\n]*;NVRM: Xid \(PCI:([0-9a-fA-F:]+)[^)]*\): (\d+)", re.MULTILINE)


def recent_xids(uptime_s: int | None) -> dict[str, tuple[int, ...]] | None:
    """By PCI address; None where the log is closed to this user."""
    log = _kernel_log()
    if log is None:
        return None
    found: dict[str, set[int]] = {}
    for microseconds, address, code in _XID.findall(log):
        if (uptime_s or 0) - int(microseconds) / 1e6 < _RECENT_S:
            found.setdefault(f"{address.decode().lower()}.0", set()).add(int(code))
    return {address: tuple(sorted(codes)) for address, codes in found.items()}


def _kernel_log() -> bytes | None:
    try:
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    records = []
    for _ in range(_RECORD_LIMIT):
        try:
            record = os.read(log, 8192)
        except BrokenPipeError:  # the ring overwrote this record, and goes on with the next
            continue
        except OSError:  # the end
            break
        if not record:
            break
        records.append(record)
    os.close(log)
    return b"".join(records)
