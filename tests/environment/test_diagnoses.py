import pytest

from tests.environment.diagnoses import DIAGNOSES
from tests.environment.findings import faults


@pytest.mark.parametrize(("table", "expected"), DIAGNOSES.values(), ids=DIAGNOSES)
def test_first_finding(install, table, expected):
    snapshot = install(table).snapshot()
    found = faults(snapshot)
    assert (f"{found[0].severity} {found[0].id}" if found else "") == expected, found
    assert all(fault.remedies and fault.evidence and fault.impact for fault in found)
    assert not snapshot.gaps
