"""Assembles the machine that a case describes."""

from tests.rig.case import Case
from tests.rig.cuda import nvidia, toolkit
from tests.rig.machine import Machine
from tests.rig.python import packages
from tests.rig.system import amd, host, pci


def build(case: Case) -> Machine:
    machine = Machine()
    for part in (pci, nvidia, amd, toolkit, packages, host):  # host lists what the others installed
        part.install(machine, case)
    return machine
