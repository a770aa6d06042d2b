import pytest

CUDA = "image: nvidia/cuda:12.8.1-runtime-ubuntu22.04"
RESERVATION = "deploy: {resources: {reservations: {devices: [{driver: nvidia, capabilities: [gpu]}]}}}"


def judge(project, *lines, **machine):
    body = "".join(f"    {line}\n" for line in lines)
    text = f"services:\n  db:\n    image: postgres:16\n  app:\n{body}"
    return project.judge(project.write("compose.yaml", text), **machine)


@pytest.mark.parametrize(
    "access", [RESERVATION, "gpus: all", "runtime: nvidia", "devices: [nvidia.com/gpu=all]"]
)
def test_ways_to_reserve_a_gpu(project, access):
    result = judge(project, CUDA, access)
    assert (result.findings, result.unchecked) == ([], "")


def test_no_reservation_and_its_fix(project):
    result = judge(project, CUDA)
    assert (result.exit, result.faults) == (1, [("container.no-gpu", "compose.yaml", 4)])
    assert judge(project, CUDA, result.findings[0]["fixes"][0]["summary"].partition(": ")[2]).findings == []


def test_amd_needs_its_devices(project):
    image = "image: rocm/pytorch:latest"
    assert judge(project, image, RESERVATION, gpu="mi300x").ids == ["container.no-gpu"]
    assert judge(project, image, "devices: ['/dev/kfd:/dev/kfd', /dev/dri]", gpu="mi300x").ids == []


def test_a_service_for_the_cpu_is_left_alone(project):
    project.write("Dockerfile", "FROM python:3.11\nRUN pip install onnxruntime")
    assert judge(project, "build: .").findings == []
    assert judge(project, CUDA, "environment: [CUDA_VISIBLE_DEVICES=]").findings == []
    assert project.judge(project.write("compose.yaml", f"services: {{app-cpu: {{{CUDA}}}}}")).findings == []


def test_builds_with_arguments_and_the_env_file(project):
    project.write(".env", "TORCH=2.6.0\n")
    project.write(
        "app/gpu.Dockerfile", "FROM python:3.11 AS run\nARG V=2.9.0\nRUN pip install torch==$V\nFROM scratch"
    )
    build = "build: {context: app, dockerfile: gpu.Dockerfile, target: run, args: {V: '${TORCH:-2.8.0}'}}"
    result = judge(project, build, "gpus: all", gpu="rtx5070")
    assert result.faults == [("build.no-kernels-for-gpu", "app/gpu.Dockerfile", 3)]


def test_an_inline_dockerfile_keeps_its_lines(project):
    inline = ("build:", "  dockerfile_inline: |", "    FROM python:3.11", "    RUN pip install torch==2.6.0")
    result = judge(project, *inline, "gpus: all", gpu="rtx5070")
    assert result.faults == [("build.no-kernels-for-gpu", "compose.yaml", 8)]


def test_anchors_and_extends(project):
    text = f"""
    x-gpu: &gpu
      {RESERVATION}
    services:
      one:
        <<: *gpu
        {CUDA}
      two:
        extends: one
    """
    result = project.judge(project.write("docker-compose.yml", text))
    assert (result.findings, len(result.report["environments"])) == ([], 2)


def test_later_files_lie_over_the_first(project):
    assert judge(project, CUDA).ids == ["container.no-gpu"]
    layer = "services:\n  app:\n    gpus: all"
    assert project.judge(project.write("compose.gpu.yaml", layer), "compose.yaml").findings == []
    project.write("compose.override.yaml", layer)
    assert project.judge("compose.yaml").findings == []
