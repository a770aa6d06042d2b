"""What any installed package asks of the GPU packages, so that no fix breaks it."""

import contextlib
import re
from collections.abc import Iterator

from gpudoctor.probes import disk
from gpudoctor.probes.platforms import this_system
from gpudoctor.probes.python.context import Context
from gpudoctor.probes.python.dependencies import that_apply
from gpudoctor.probes.python.distributions import DistInfo
from gpudoctor.snapshot.environment import AUTOLOAD_SWITCH, Pin
from gpudoctor.versions import numbers

# The other packages whose version a fix changes, or over which vLLM, SGLang and unsloth disagree.
_SHARED = ("numpy", "transformers", "huggingface-hub")
_AUTOLOADS_FROM = (2, 5)
_SPECIFIER = re.compile(r"[^;]*?([<>=!~][^;)]*)")


def pins_of(context: Context) -> Iterator[Pin]:
    came_with: dict[str, str] = {}
    for known in context.inventory.distributions:
        with disk.gap_if_unreadable(known.name, []):  # its own reader has said so
            came_with |= dict.fromkeys(known.always_requires, known.name)
    for package in context.inventory.everything:
        if package.name.startswith("nvidia-"):
            continue
        with contextlib.suppress(OSError):  # it has nothing to do with the GPU
            if pins := package.pins:
                yield from _pins(package, pins, came_with.get(package.name), context)


def _pins(
    package: DistInfo, pins: list[tuple[str, str]], came_with: str | None, context: Context
) -> Iterator[Pin]:
    identify = context.catalog.software.identify
    is_known = identify(package.name) is not None  # its own record has its pins on GPU packages
    lines = [
        (name, rest)
        for name, rest in pins
        if name in _SHARED or (not is_known and (row := identify(name)) and row.software)
    ]
    # Only a line with a marker is worth a parser's time.
    texts = [(name, rest) for name, rest in lines if ";" not in rest]
    if marked := [(name, rest) for name, rest in lines if ";" in rest]:
        markers = this_system().markers(context.environment.version or "")
        texts += [(each.name, each.text) for each in that_apply(marked, markers, ())]
    for name, text in texts:
        if found := _SPECIFIER.match(text):
            specifier = re.sub(r"\s", "", found[1])
            autoloaded = name == "torch" and _is_backend_of_another_torch(package, specifier, context)
            yield Pin(package.name, package.version, name, specifier, came_with, autoloaded)


def _is_backend_of_another_torch(package: DistInfo, specifier: str, context: Context) -> bool:
    """Only an exact pin shows that it was compiled against that torch."""
    torch = context.builds.get("torch")
    if not (torch and specifier.startswith("==")) or context.environ.get(AUTOLOAD_SWITCH, "1") != "1":
        return False
    pinned, installed = numbers(specifier.lstrip("="), 2), numbers(torch.version, 2)
    if pinned == installed or installed < _AUTOLOADS_FROM or specifier.partition(".")[2] == "*":
        return False
    return "[torch.backends]" in disk.text(f"{package.info}/entry_points.txt")
