"""The cases, for any test: as live simulated machines, or as their recorded snapshots."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pytest

from gpudoctor.snapshot import Snapshot, storage
from tests.rig import casebook, launch, sandbox
from tests.rig.case import Case
from tests.rig.launch import Run, gpudoctor

PATHS = {path.stem: path for path in casebook.files()}
NAMES = sorted(PATHS)

needs_machines = pytest.mark.skipif(bool(launch.obstacle()), reason=launch.obstacle())


def case(name: str) -> Case:
    return casebook.load(PATHS[name])


def snapshot_path(name: str) -> Path:
    return casebook.SNAPSHOTS / f"{name}.json"


def snapshot(name: str) -> Snapshot:
    """What the probes found in this case at the last `make record`. Needs no privileges."""
    return storage.decode(snapshot_path(name).read_bytes(), name)


def run(name: str, *command: object, changes: dict | None = None, share: Sequence[object] = ()) -> Run:
    """Runs a command in a case; `gpudoctor()` is the path of ours. Mark the test `needs_machines`.

    `changes` alter the case, as in `{"env": {"CUDA_HOME": None}, "driver": {"module": ""}}`: tables
    merge, None removes, and a list replaces. `share` shows more host paths, copy on write.
    """
    share = [*share, *sandbox.needs_of(gpudoctor())]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(casebook.altered(casebook.table(PATHS[name]), changes or {}), file)
        file.flush()
        return launch.run(Path(file.name), command, share)
