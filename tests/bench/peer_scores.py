"""Scores gpudoctor, env-doctor and cuda-doctor on the baseline cases. Run it with `make score-peers`.

The peers have other ids and fixes, so only each tool's own overall verdict counts. Takes the virtual
environment that holds them, made with this Python. Prints a Markdown table.
"""

import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.rig import casebook, launch
from tests.rig.case import AMD
from tests.rig.machine import PYTHON_VERSION

ENV_DOCTOR = {"pass": "ok", "warning": "warning", "fail": "error"}
CUDA_DOCTOR = {"HEALTHY": "ok", "USABLE WITH WARNINGS": "warning", "DEGRADED": "error", "BROKEN": "error"}
ALARMS = ("warning", "error")


def peer_report(peers: Path, case: Path, program: str, *arguments: str) -> dict:
    """The peers inspect only their own interpreter, so they run on the machine's."""
    site = f"PYTHONPATH={peers}/lib/python{PYTHON_VERSION}/site-packages"
    run = launch.run(case, ["env", site, "python", peers / "bin" / program, *arguments], [peers])
    start = run.stdout.find("{")  # env-doctor prints a line before its JSON
    return json.loads(run.stdout[start:]) if start >= 0 else {}


def tools(peers: Path) -> dict[str, Callable[[Path], str | None]]:
    """Each tool's verdict on a case; None where it gives none."""

    def ours(case: Path) -> str:
        return json.loads(launch.run(case, [launch.gpudoctor(), "check", "--json"]).stdout)["status"]

    def env_doctor(case: Path) -> str | None:
        report = peer_report(peers, case, "env-doctor", "check", "--json")
        return ENV_DOCTOR[report["status"]] if report else None

    def cuda_doctor(case: Path) -> str | None:
        report = peer_report(peers, case, "cuda-doctor", "diagnose", "--format", "json")
        return CUDA_DOCTOR[report["summary"]["status"]] if report else None

    return {"gpudoctor": ours, "env-doctor 0.3.5": env_doctor, "cuda-doctor 0.2.0": cuda_doctor}


def tally(pairs: list[tuple[str, str | None]]) -> list[str]:
    """From pairs of the right status and a tool's."""
    outcomes = [
        [found in ALARMS for right, found in pairs if right != "ok"],
        [found == "ok" for right, found in pairs if right == "ok"],
        [found == "error" for right, found in pairs if right == "error"],
        [found in ("ok", "warning") for right, found in pairs if right == "ok"],
        [found is None for _, found in pairs],
    ]
    return [f"{sum(each)}/{len(each)}" for each in outcomes]


def main() -> None:
    if launch.obstacle():
        sys.exit(launch.obstacle())
    cases = {path: casebook.load(path) for path in casebook.files([casebook.CASES / "baseline"])}
    without_amd = [path for path, case in cases.items() if not any(gpu.vendor == AMD for gpu in case.gpu)]
    print(
        "| tool | cases | broken: alarm | healthy: no alarm | error: error | healthy: no error | no verdict |"
    )
    print("| --- " * 7 + "|")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, verdict in tools(Path(sys.argv[1]).resolve()).items():
            found = dict(zip(cases, pool.map(verdict, cases), strict=True))
            for label, paths in (("all", cases), ("no AMD GPU", without_amd)):
                cells = tally([(cases[path].expect.status, found[path]) for path in paths])
                print(f"| {' | '.join([name, label, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
