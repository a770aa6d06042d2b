"""Flags, refusals and the text report."""

import json
import os
import re

import pytest
import yaml

from gpudoctor.snapshot import Gpu, Host, NvidiaDriver, Snapshot
from gpudoctor.snapshot.storage import encode
from tests.preflight.project import TORCH, gpudoctor

BOMB = "services: {a: &a0 {x: 1}}\n" + "".join(
    f"k{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60)
)
HOOKS = os.path.join(os.path.dirname(__file__), "..", "..", ".pre-commit-hooks.yaml")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("Dockerfile", "RUN true", "no FROM"),
        ("Dockerfile", "FROM x\n" * 6000, "more than 5000 lines"),
        ("requirements.txt", "numpy\ntorch=2.1", "requirements.txt:2"),
        ("requirements.txt", "-r requirements.txt", "includes itself"),
        ("requirements.txt", "#" * (3 << 20), "too large"),
        ("compose.yaml", "services:\n  a: [", "not valid YAML"),
        ("compose.yaml", "- " * 5000, "nested too deeply"),
        ("compose.yaml", "services: &a {b: *a}", "refers to itself"),
        ("compose.yaml", "services: {a: {extends: a}}", "extends itself"),
        ("compose.yaml", "", "no services"),
        ("pyproject.toml", "[project", "not valid TOML"),
        ("pyproject.toml", "a = " + "[" * 5000, "nested"),
        ("pyproject.toml", "a." * 5000 + "a = 1", "nested"),
        ("Dockerfile", "FROM x\n" + "RUN nvcc a.cu\n" * 600, "more than 500 steps"),
        ("uv.lock", "version = 1", "not a lock file"),
        ("environment.yml", "name: x", "no list of dependencies"),
        ("notes.md", "Some words about GPUs.", "is not a Dockerfile"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(project, name, text, cause):
    assert cause in project.refusal(project.write(name, text))


def test_bad_arguments(project):
    name = project.write("Dockerfile", "FROM python:3.11")
    assert "No such file" in project.refusal("absent.txt")
    assert "no stage named" in project.refusal(name, "--target", "x")
    assert "NAME=VALUE" in project.refusal(name, "--build-arg", "x")
    assert "such as 3.12" in project.refusal(name, "--python-version", "new")


def test_files_that_blow_up_when_expanded(project):
    assert project.judge(project.write("compose.yaml", BOMB)).status == "ok"
    assert project.dockerfile("FROM python:3.11\nENV A=xx\n" + "ENV A=$A$A\n" * 200).status == "ok"


def test_kinds_are_told_by_content_too(project):
    assert project.judge(project.write("gpu.in", "# pins\ntorch==2.6.0")).builds == ["torch 2.6.0+cu124"]
    text = "FROM pytorch/pytorch:2.6.0-cuda12.4-cudnn9-runtime"
    assert project.judge(project.write("image", text)).builds == ["torch 2.6.0+cu124"]


def test_a_folder(project):
    project.write("README.md", "Some words.")
    project.write("requirements.txt", "torch==2.6.0")
    project.write("Dockerfile", "FROM python:3.11\nCOPY . .\nRUN pip install -r requirements.txt")
    assert [each["file"] for each in project.judge(".").report["environments"]] == ["Dockerfile"]


def against(project, snapshot, *arguments):
    (project.folder / "machine.json").write_bytes(encode(snapshot))
    return json.loads(gpudoctor("preflight", *arguments, "--from", "machine.json", "--json")[1])


def test_a_saved_machine_gives_its_gpu_and_driver(project):
    gpus = (Gpu("nvidia", pci_id="10de:2882"),)
    machine = Snapshot("probes", Host("linux", "x86_64"), gpus=gpus, nvidia=NvidiaDriver("550.54.14"))
    name = project.write("requirements.txt", "torch")
    assert against(project, machine, name)["findings"][0]["id"] == "build.needs-newer-driver"
    assert against(project, machine, name, "--driver", "580")["status"] == "ok"


def test_windows_gets_a_cpu_wheel_from_pypi_but_its_containers_do_not(project):
    machine = Snapshot(
        "probes", Host("windows"), gpus=(Gpu("nvidia", arch="sm_89"),), nvidia=NvidiaDriver("581.57")
    )
    assert (
        against(project, machine, project.write("requirements.txt", "torch"))["findings"][0]["id"]
        == "build.cpu-only"
    )
    image = project.write("Dockerfile", "FROM python:3.11\nRUN pip install torch")
    assert against(project, machine, image)["status"] == "ok"


def test_with_no_gpu_only_the_files_own_faults_are_found(project):
    laptop = Snapshot("probes", gpus=())
    report = against(project, laptop, project.write("requirements.txt", "torch"))
    assert (report["status"], "--gpu" in report["unchecked"][0]["why"]) == ("ok", True)
    image = project.write("Dockerfile", "FROM rocm/dev-ubuntu-22.04:6.4\nRUN pip install torch")
    assert against(project, laptop, image)["findings"][0]["id"] == "build.wrong-vendor"


def test_the_text_names_the_build_and_the_line(project):
    name = project.write("Dockerfile", f"FROM python:3.11-slim\nRUN pip install torch -i {TORCH}/cu124")
    status, text, _ = gpudoctor("preflight", name, "--gpu", "rtx5070", "--fail-on", "never")
    assert status == 0
    assert "Dockerfile:2: torch 2.6.0+cu124 has no kernels for the RTX 5070" in text
    assert f"the newest on {TORCH}/cu124" in text


def test_the_hook_takes_the_files_that_preflight_reads():
    with open(HOOKS) as file:
        pattern = yaml.safe_load(file)[0]["files"]
    names = ["Dockerfile", "a/gpu.Dockerfile", "docker-compose.gpu.yml", "requirements-dev.txt", "uv.lock"]
    others = ["Dockerfile.dockerignore", "README.md", "src/dockerfile.py", "config.yaml"]
    assert [name for name in names + others if re.search(pattern, name)] == names
