"""Which build an installer would take."""

import pytest

from tests.preflight.project import TORCH


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("torch==2.5.1", "torch 2.5.1+cu124"),
        ("Torch == 2.5.1  # a comment", "torch 2.5.1+cu124"),
        ("torch>=2.0,<2.7", "torch 2.6.0+cu124"),
        ("torch~=2.4.0", "torch 2.4.1+cu121"),
        (f"--index-url {TORCH}/cu121\ntorch", "torch 2.5.1+cu121"),
        (f"torch\n-i{TORCH}/cu118/", "torch 2.7.1+cu118"),
        (f"--extra-index-url={TORCH}/cu121\ntorch<2.9", "torch 2.8.0+cu128"),
        (f"--extra-index-url {TORCH}/cu121\ntorch==2.5.1", "torch 2.5.1+cu121"),
        (f"-f {TORCH}/torch_stable.html\ntorch==2.0.1+cu118", "torch 2.0.1+cu118"),
        (f"-f {TORCH}/torch_stable.html\ntorch==2.0.1", "torch 2.0.1+rocm5.4.2"),
        ("-i https://pypi.tuna.tsinghua.edu.cn/simple\ntorch==2.6.0", "torch 2.6.0+cu124"),
        (f"{TORCH}/cu121/torch-2.4.1%2Bcu121-cp311-cp311-linux_x86_64.whl", "torch 2.4.1+cu121"),
        (f"torch @ {TORCH}/cu118/torch-2.4.1%2Bcu118-cp311-cp311-linux_x86_64.whl", "torch 2.4.1+cu118"),
        ("torch==2.6.0 \\\n  --hash=sha256:aa \\\n  --hash=sha256:bb", "torch 2.6.0+cu124"),
        (
            "torch==2.2.2; sys_platform == 'darwin'\ntorch==2.6.0; sys_platform == 'linux'",
            "torch 2.6.0+cu124",
        ),
        ("torchvision==0.20.1", "torch 2.5.1+cu124"),
        ("torch\nxformers==0.0.30", "torch 2.7.0+cu126"),
        ("vllm==0.8.5", "torch 2.6.0+cu124"),
        (f"-i {TORCH}/cu124\nsentence-transformers", "torch 2.6.0+cu124"),
        ("tensorflow[and-cuda]==2.18.1", "tensorflow 2.18.1"),
        ("onnxruntime-gpu==1.17.*", "onnxruntime-gpu 1.17.0"),
        ("jax[cuda12]==0.5.0", "jax-cuda12-plugin 0.5.0"),
        ("jax==0.4.33\njax-cuda12-plugin==0.4.33", "jax-cuda12-plugin 0.4.33"),
        ("faster-whisper\nctranslate2==4.4.0", "ctranslate2 4.4.0"),
    ],
)
def test_takes_the_build_that_pip_would(project, lines, expected):
    assert project.requirements(lines).builds[0] == expected


def test_an_old_python_holds_torch_back(project):
    assert project.requirements("torch", "--python-version", "3.8").builds == ["torch 2.4.1+cu121"]


def test_a_constraint_limits_but_does_not_install(project):
    project.write("limits.txt", "torch<2.6")
    assert project.requirements("-c limits.txt\nnumpy").builds == []
    assert project.requirements("-c limits.txt\ntimm").builds == ["torch 2.5.1+cu124"]


def test_a_fault_is_placed_in_the_included_file(project):
    project.write("deps/gpu.txt", f"numpy\n--index-url {TORCH}/cu124\ntorch\n")
    result = project.requirements("-r deps/gpu.txt", gpu="rtx5070")
    assert (result.exit, result.faults) == (1, [("build.no-kernels-for-gpu", "deps/gpu.txt", 3)])


@pytest.mark.parametrize(
    ("lines", "machine", "ids"),
    [
        ("torch", {"driver": "550"}, ["build.needs-newer-driver"]),
        ("torch", {"gpu": "gtx1080"}, ["build.no-kernels-for-gpu"]),
        ("torch", {"gpu": "mi300x"}, ["build.wrong-vendor"]),
        ("torch==2.6.0", {"driver": "535"}, []),
        (f"-i {TORCH}/rocm6.4\ntorch", {"gpu": "mi300x"}, []),
        (f"-i {TORCH}/cpu\ntorch", {}, ["build.cpu-only"]),
        (f"-i {TORCH}/cu121\ntorch==2.7.0", {}, ["build.no-such-build"]),
        (f"-i {TORCH}/cu121\ntorch>=2.7", {}, ["image.cannot-install"]),
        (f"--pre\n-i {TORCH}/nightly/cu130\ntorch", {"driver": "550"}, ["build.needs-newer-driver"]),
        ("torch==2.5.1\ntorchvision==0.19.0", {}, ["build.companion-mismatch"]),
        ("torch==2.5.1+cu124", {}, []),
        ("torch==2.5.1+cu124", {"gpu": "rtx5070"}, ["build.no-kernels-for-gpu"]),
        ("cupy-cuda13x", {"driver": "570"}, ["build.needs-newer-driver"]),
    ],
)
def test_verdicts(project, lines, machine, ids):
    assert project.requirements(lines, **machine).ids == ids


@pytest.mark.parametrize(
    "lines",
    [
        "-i https://packages.example.com/ml\ntorch",
        "torch @ git+https://github.com/pytorch/pytorch",
        "vllm==0.7.1",
        "onnxruntime-gpu==1.21.0",
        "torch<1.10",
        "torch==2.7.1+cpu\ntorch==2.7.1+cu126",
        "-r absent.txt",
    ],
)
def test_what_cannot_be_known_is_unchecked(project, lines):
    result = project.requirements(lines, gpu="rtx5070", driver="570")
    assert (result.status, result.builds) == ("ok", [])
    assert result.unchecked


def test_credentials_stay_out_of_the_report(project):
    result = project.requirements("-i https://me:s3cret@example.com/ml?token=s3cret\ntorch")
    assert "example.com/ml" in result.unchecked
    assert "s3cret" not in str(result.report)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files(project, encoding):
    (project.folder / "requirements.txt").write_bytes("numpy\r\ntorch==2.5.1\r\n".encode(encoding))
    assert project.judge("requirements.txt", gpu="rtx5070").faults[0][1:] == ("requirements.txt", 2)


def test_the_fix_moves_the_companions_and_passes(project):
    result = project.requirements("torch==2.5.1\ntorchvision==0.20.1", gpu="rtx5070")
    command = result.findings[0]["fixes"][0]["commands"][-1]
    fixed = project.dockerfile(f"FROM python:3.11-slim\nRUN {command}", gpu="rtx5070")
    assert (fixed.findings, [each.split()[0] for each in fixed.builds]) == ([], ["torch", "torchvision"])


def test_an_empty_list_is_no_fault(project):
    assert project.requirements("").status == "ok"


def test_a_torch_that_a_list_only_implies_may_be_installed_first(project):
    assert project.requirements("accelerate", gpu="mi300x").status == "warning"
    assert project.dockerfile("FROM python:3.12\nRUN pip install accelerate", gpu="mi300x").status == "error"
