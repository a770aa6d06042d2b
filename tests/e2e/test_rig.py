"""The rig itself: its judge can fail, and its machines break as the cases say."""

import pytest

from tests.e2e import machines
from tests.rig import casebook
from tests.rig.case import Expect
from tests.rig.score import contract_breach, judge

FIX = {"summary": "Unset it", "commands": ["unset CUDA_VISIBLE_DEVICES"]}
REPORT = {
    "status": "error",
    "findings": [
        {"id": "gpu.hidden", "severity": "error", "title": "", "evidence": [], "fixes": [FIX]},
        {"id": "gpu.asleep", "severity": "note", "title": "", "evidence": [], "fixes": []},
    ],
}
RIGHT = {"status": "error", "cause": "gpu.hidden", "fix": ["UNSET cuda"], "never": ["gpu.asleep"], "why": "."}
KERNEL = "import torch; torch.ones(1, device='cuda'); print(torch.cuda.device_count(), 'usable')"


def test_judge_accepts_the_right_report():
    assert contract_breach(REPORT) == ""
    assert judge(Expect(**RIGHT), REPORT) == []


@pytest.mark.parametrize(
    "change",
    [
        {"status": "warning"},
        {"cause": "gpu.none"},
        {"notes": ["gpu.none"]},
        {"never": ["gpu.hidden"]},
        {"absent": ["gpu.asleep"]},
        {"fix": ["reboot"]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_judge_notices(change):
    assert len(judge(Expect(**RIGHT | change), REPORT)) == 1


@pytest.mark.parametrize(
    ("tail", "problem"),
    [
        ('cause = "gpu.gone"', "no rule has the id gpu.gone"),
        ('cause = "gpu.none"\nnever = ["gpu.none"]', "holds the cause"),
        ('cause = "gpu.none"\nfix = ["("]', "expect.fix"),
        ("[host]\nsecureboot = true", "unknown field `secureboot`"),
        ('[driver]\nversion = "R550"\ncuda = "12.4"', "driver.version"),
    ],
)
def test_lint_notices(tail, problem, tmp_path):
    path = tmp_path / "case.toml"
    path.write_text(f'title = "t"\nsource = "constructed"\n[expect]\nstatus = "error"\nwhy = "w"\n{tail}\n')
    (found,) = casebook.lint(path, ["gpu.none"])
    assert problem in found


@machines.needs_machines
@pytest.mark.parametrize(
    ("name", "code", "outcome"),
    [
        ("ok-sixteen-gpus", KERNEL, "3 usable"),
        ("ok-slurm-job-one-gpu-of-four", KERNEL, "1 usable"),
        ("ok-mig-instance-chosen-a100", KERNEL, "1 usable"),
        ("ok-apptainer-nv-a100", KERNEL, "1 usable"),
        ("ok-jetson-orin", KERNEL, "1 usable"),
        ("ok-wsl2-rocm-rx7900xtx", KERNEL, "1 usable"),
        ("ok-editable-torch", KERNEL, "1 usable"),
        ("ok-flash-attn-same-abi", f"import flash_attn; {KERNEL}", "1 usable"),
        ("flash-attn-for-another-abi", "import flash_attn", "undefined symbol: _ZN3c105Error"),
        ("nccl-wheel-too-old", "import torch", "undefined symbol: ncclCommRegister"),
        ("ok-old-cudnn9-on-path-torch214", "import torch; print(torch.backends.cudnn.version())", "92400"),
        ("old-cudnn9-on-path-torch28", "import torch; torch.backends.cudnn.version()", "incompatibility"),
        ("editable-torch-for-another-gpu", KERNEL, "no kernel image"),
        ("cpu-torch-in-user-site", KERNEL, "not compiled with CUDA"),
        ("compat-by-ld-so-conf-rtx3090", KERNEL, "Error 804"),
        ("fabric-manager-wrong-version-8xh100", KERNEL, "Error 802"),
        ("stale-uvm-after-suspend-rtx3060", KERNEL, "CUDA unknown error"),
        ("no-atomics-rx6800xt", KERNEL, "No HIP GPUs"),
        ("wsl2-rocm-bundled-hsa", KERNEL, "No HIP GPUs"),
        ("docker-access-withdrawn-a100", "open('/dev/nvidiactl')", "Operation not permitted"),
    ],
    ids=lambda value: value if value in machines.PATHS else "",
)
def test_machine_acts_out_its_case(name, code, outcome):
    run = machines.run(name, "python", "-c", code)
    assert outcome in run.stdout + run.stderr
