"""pyproject.toml, lock files and conda's environments."""

import pytest

from tests.preflight.project import TORCH

PROJECT = '[project]\nname = "app"\nkeywords = ["torch"]\ndependencies = [\n  "numpy",\n  "torch>=2.4",\n]\n'
INDEXES = "".join(
    f'[[tool.uv.index]]\nname = "{name}"\nurl = "{TORCH}/{name}"\nexplicit = true\n'
    for name in ("cpu", "cu124")
)
LOCK = f"""\
version = 1

[[package]]
name = "app"
version = "0.1"
source = {{ virtual = "." }}
dependencies = [{{ name = "helper" }}]

[[package]]
name = "helper"
version = "1.0"
source = {{ registry = "https://pypi.example/simple" }}
dependencies = [
    {{ name = "torch", version = "2.5.1", marker = "sys_platform == 'darwin'" }},
    {{ name = "torch", version = "2.5.1+cu121", marker = "sys_platform != 'darwin'" }},
]

[[package]]
name = "torch"
version = "2.5.1"
source = {{ registry = "https://pypi.example/simple" }}

[[package]]
name = "torch"
version = "2.5.1+cu121"
source = {{ registry = "{TORCH}/cu121" }}
"""


def pyproject(project, text, *arguments, **machine):
    return project.judge(project.write("pyproject.toml", text), *arguments, **machine)


def test_uv_sources_by_marker(project):
    sources = """[tool.uv.sources]
torch = [
  {index = "cpu", marker = "sys_platform != 'linux'"},
  {index = "cu124", marker = "sys_platform == 'linux'"},
]
"""
    result = pyproject(project, PROJECT + sources + INDEXES, gpu="rtx5070")
    assert result.builds == ["torch 2.6.0+cu124"]
    assert result.faults == [("build.no-kernels-for-gpu", "pyproject.toml", 6)]


def test_uv_stops_at_the_first_index_unless_it_is_explicit(project):
    index = f'[[tool.uv.index]]\nname = "t"\nurl = "{TORCH}/cu121"\n'
    assert pyproject(project, PROJECT + index).builds == ["torch 2.5.1+cu121"]
    assert pyproject(project, PROJECT + INDEXES).builds == project.requirements("torch").builds


def test_extras_choose_the_variant(project):
    text = f"""[project.optional-dependencies]
cpu = ["torch"]
gpu = ["torch"]
[tool.uv.sources]
torch = [{{index = "cpu", extra = "cpu"}}, {{index = "cu124", extra = "gpu"}}]
{INDEXES}"""
    assert "--extra" in pyproject(project, text).unchecked
    assert pyproject(project, text, "--extra", "gpu").builds == ["torch 2.6.0+cu124"]
    result = project.dockerfile("FROM python:3.12\nWORKDIR /app\nCOPY . .\nRUN uv sync --locked --extra gpu")
    assert result.builds == ["torch 2.6.0+cu124"]


def test_poetry(project):
    text = f"""[tool.poetry.dependencies]
python = "^3.11"
torch = {{ version = "~2.4", source = "gpu" }}
[[tool.poetry.source]]
name = "gpu"
url = "{TORCH}/cu118"
priority = "explicit"
"""
    result = pyproject(project, text, gpu="rtx5070")
    assert (result.builds, result.faults[0][2]) == (["torch 2.4.1+cu118"], 3)
    project.write("poetry.lock", '[[package]]\nname = "torch"\nversion = "2.4.0+cu118"\n'
                  f'[package.source]\ntype = "legacy"\nurl = "{TORCH}/cu118"\n')  # fmt: skip
    assert project.judge("pyproject.toml").builds == ["torch 2.4.0+cu118"]


def test_a_lock_is_walked_for_this_platform(project):
    result = project.judge(project.write("uv.lock", LOCK), gpu="rtx5070")
    assert (result.builds, result.faults) == (
        ["torch 2.5.1+cu121"],
        [("build.no-kernels-for-gpu", "uv.lock", 24)],
    )


def test_a_lock_counts_while_it_meets_the_project(project):
    project.write("uv.lock", LOCK)
    assert pyproject(project, PROJECT, "uv.lock").builds == ["torch 2.5.1+cu121"]
    assert pyproject(project, PROJECT.replace(">=2.4", "==2.7.0")).builds == ["torch 2.7.0+cu126"]


def test_pip_installs_the_dependencies_of_a_local_project(project):
    project.write("pyproject.toml", PROJECT.replace(">=2.4", "==2.7.0"))
    assert project.dockerfile("FROM python:3.12\nCOPY . /src\nRUN pip install /src").builds == [
        "torch 2.7.0+cu126"
    ]


def environment(project, *dependencies, channel="pytorch", **machine):
    text = f"channels:\n  - {channel}\ndependencies:\n" + "".join(f"  - {each}\n" for each in dependencies)
    return project.judge(project.write("environment.yml", text), **machine)


@pytest.mark.parametrize(
    ("dependencies", "expected"),
    [
        (["python=3.10", "pytorch=2.1", "pytorch-cuda=11.8"], "torch 2.1.2+cu118"),
        (["pytorch", "pytorch-cuda=12.4"], "torch 2.5.1+cu124"),
        (["pytorch==1.12.1", "cudatoolkit=11.3"], "torch 1.12.1+cu113"),
        (["pytorch=2.0.1=py3.10_cuda11.8_cudnn8.7.0_0"], "torch 2.0.1+cu118"),
        (["pytorch::pytorch >=2.0,<2.3", "pytorch-cuda 12.1"], "torch 2.2.2+cu121"),
        (["python=3.8", "pip", "pip:\n    - torch"], "torch 2.4.1+cu121"),
        ([f"pip:\n    - --index-url {TORCH}/cu124\n    - torch"], "torch 2.6.0+cu124"),
    ],
)
def test_conda_environments(project, dependencies, expected):
    assert environment(project, *dependencies).builds == [expected]


def test_conda_verdicts(project):
    assert environment(project, "pytorch", "cpuonly").faults == [("build.cpu-only", "environment.yml", 4)]
    assert environment(project, "cuda-toolkit=11.7").faults == [
        ("toolkit.too-old-for-gpu", "environment.yml", 4)
    ]
    forge = {"channel": "conda-forge", "gpu": "rtx5070"}
    assert environment(project, "pytorch-gpu=2.5", "cuda-version=12.6", **forge).findings == []
    assert "solver" in environment(project, "pytorch", **forge).unchecked


def test_conda_in_a_dockerfile(project):
    text = (
        "FROM continuumio/miniconda3\nRUN conda install -y pytorch=2.3 pytorch-cuda=12.1 -c pytorch -c nvidia"
    )
    assert project.dockerfile(text).builds == ["torch 2.3.1+cu121"]
