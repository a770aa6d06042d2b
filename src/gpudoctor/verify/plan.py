"""What to run: the steps of one child process, and where it runs."""

import sys

import msgspec

from gpudoctor.snapshot import Vendor
from gpudoctor.snapshot.trials import Device


class Step(msgspec.Struct, frozen=True):
    name: str
    function: str  # in the worker: "copies.memory"
    arguments: dict[str, object] = {}
    devices: tuple[Device, ...] = ()  # those that it uses
    vital: bool = False  # unless it passes, later steps on its devices are pointless; with none, all are


class Plan(msgspec.Struct, frozen=True):
    part: str
    vendor: Vendor
    steps: tuple[Step, ...]
    python: str = sys.executable
    variables: dict[str, str] = {}  # set on top of ours
    suspects: tuple[str, ...] = ()  # variables of the user's that can make it fail
