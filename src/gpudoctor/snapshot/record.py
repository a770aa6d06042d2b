"""What every part of a snapshot shares."""

from typing import ClassVar, Literal, TypeVar

import msgspec
from msgspec.structs import replace

Vendor = Literal["nvidia", "amd"]
Stack = Literal["cuda", "rocm"]

STACK_OF: dict[Vendor, Stack] = {"nvidia": "cuda", "amd": "rocm"}
VENDOR_OF: dict[str, Vendor] = {"cuda": "nvidia", "rocm": "amd"}
VENDOR_NAMES: dict[Vendor, str] = {"nvidia": "NVIDIA", "amd": "AMD"}
STACK_NAMES: dict[str, str] = {"cuda": "CUDA", "rocm": "ROCm"}

_Struct = TypeVar("_Struct", bound=msgspec.Struct)


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """Frozen facts. `None` is "unknown"; an empty string or tuple is "looked, and there is none".

    Defaults are left out of the saved form, so changing one changes what stored snapshots mean.
    """


class Gap(Record, frozen=True):
    """Something that is unknown, and why."""

    TIMED_OUT: ClassVar[str] = "no answer before the deadline"
    NO_VERSION: ClassVar[str] = "pip freeze gives no version for it; add the output of pip list"
    ENVIRONMENT: ClassVar[str] = "Python environment"
    ACTIVE_ENVIRONMENT: ClassVar[str] = "the active Python environment"
    PROJECT_ENVIRONMENT: ClassVar[str] = "the project's Python environment"
    FOLDER_FILE: ClassVar[str] = "this folder's"  # and then the file's name
    WRAPPER: ClassVar[str] = "What the interpreter's script sets"
    KERNEL_LOG: ClassVar[str] = "Xid errors"  # as stored snapshots call it; reports put it in plain words

    what: str
    why: str
    failed: bool = False  # the probe should have worked


def fill(known: _Struct, other: _Struct) -> _Struct:
    """Takes from `other` each field that is still at its default, at any depth."""
    changes = {}
    defaults = dict(zip(reversed(known.__struct_fields__), reversed(known.__struct_defaults__), strict=False))
    for name, default in defaults.items():
        mine, theirs = getattr(known, name), getattr(other, name)
        if isinstance(mine, msgspec.Struct) and theirs is not None and not name.endswith("_start"):
            changes[name] = fill(mine, theirs)
        elif mine == default:
            changes[name] = theirs
    return replace(known, **changes)
