"""Environment markers, evaluated for the machine that a recipe is for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.markers import Marker

ASSUMED_PYTHON = "3.12"  # for markers only, where nothing says which
_MAX_LENGTH = 5000
_EXTRA = re.compile(r"""extra ?([=!]=) ?['"]([^'"]*)['"]""")


@dataclass(frozen=True)
class Platform:
    machine: str = "x86_64"
    windows: bool = False
    python: str | None = None
    glibc: str | None = None

    def meets(self, markers: Iterable[Marker]) -> bool:
        python = self.python or ASSUMED_PYTHON
        environment = {
            "implementation_name": "cpython",
            "os_name": "nt" if self.windows else "posix",
            "platform_machine": "AMD64" if self.windows else self.machine,
            "platform_python_implementation": "CPython",
            "platform_release": "0",
            "platform_system": "Windows" if self.windows else "Linux",
            "python_full_version": f"{python}.99",
            "python_version": python,
            "sys_platform": "win32" if self.windows else "linux",
        }
        try:
            return all(marker.evaluate(environment) for marker in markers)
        except (ValueError, KeyError, RecursionError):  # it compares what cannot be compared
            return True


def parse_marker(text: str | None, extras: Iterable[str] = ()) -> tuple[Marker, ...]:
    """Nothing, for a missing or unreadable one. uv writes the extras that exclude each other into markers,
    as `extra == 'extra-3-app-cpu'`, and those are settled here."""

    def settle(test: re.Match[str]) -> str:
        chosen = any(test[2].endswith(f"-{extra}") or test[2] == extra for extra in extras)
        return "os_name != ''" if chosen == (test[1] == "==") else "os_name == ''"

    try:
        return (Marker(re.sub(_EXTRA, settle, text[:_MAX_LENGTH])),) if text else ()
    except (ValueError, SyntaxError, RecursionError):
        return ()
