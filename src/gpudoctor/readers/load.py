"""Turns whatever `--from` names into a snapshot: a saved one, a report that carries one, or a paste."""

import itertools
import re
from collections.abc import Iterable

from gpudoctor.errors import InputError
from gpudoctor.readers.text import read_blocks, source_name
from gpudoctor.snapshot import Snapshot
from gpudoctor.snapshot.storage import decode

MAX_KEPT = 16 << 20  # characters held in memory

_SNAPSHOT_START = re.compile(r'\{\s*"format"\s*:\s*\d+\s*,\s*"source"')
_REPORT_START = re.compile(r'\{\s*"(?:schema_version|format)"\s*:\s*\d')


def load(source: str) -> Snapshot:
    """`source` is a path, or "-" for standard input."""
    return load_text(read_blocks(source), source_name(source))


def load_text(blocks: Iterable[str], name: str) -> Snapshot:
    blocks = itertools.dropwhile(lambda block: not block.strip(), blocks)
    head = next(blocks, "")
    if not head:
        raise InputError(f"{name} is empty")
    blocks = itertools.chain([head], blocks)
    text = _join(blocks, name)
    if head.lstrip().startswith("{") and text.rstrip().endswith("}") and "\x1b" not in text:
        return decode(text.encode(), name)
    return _embedded(text, name) or decode(text.encode(), name)


def _join(blocks: Iterable[str], name: str) -> str:
    kept, size = [], 0
    for block in blocks:
        size += len(block)
        if size > MAX_KEPT:
            raise InputError(f"{name} holds over {MAX_KEPT >> 20} MB of reports: pass one machine's part")
        kept.append(block)
    return "".join(kept)


def _embedded(text: str, name: str) -> Snapshot | None:
    """The snapshot in a Markdown report, or in JSON that has prose or a prompt around it."""
    import json

    from gpudoctor.readers.text_cleaning import unquoted

    text = unquoted(text)
    start = _SNAPSHOT_START.search(text) or _REPORT_START.search(text)
    if start is None:
        return None
    try:
        _, end = json.JSONDecoder().raw_decode(text, start.start())
    except (ValueError, RecursionError):
        raise InputError(f"the snapshot in {name} is truncated or damaged") from None
    return decode(text[start.start() : end].encode(), name)
