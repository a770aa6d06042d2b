import pytest

from tests.preflight.project import TORCH

SLIM = "FROM python:3.11-slim\n"
DEVEL = "FROM nvidia/cuda:12.8.1-devel-ubuntu22.04\n"
RUNTIME = "FROM nvidia/cuda:12.8.1-runtime-ubuntu22.04\n"
ROCM = "FROM rocm/pytorch:rocm6.4_ubuntu24.04_py3.12_pytorch_release_2.6.0\n"


def test_plain_python_with_plain_torch_passes(project):
    result = project.dockerfile(f"{SLIM}RUN pip install torch")
    assert (result.exit, result.report["findings"], result.unchecked) == (0, [], "")


def test_cu124_fails_on_an_rtx_5070(project):
    text = f"{SLIM}RUN pip install \\\n  # why\n\n  numpy \\\n  torch \\\n  --index-url {TORCH}/cu124"
    result = project.dockerfile(text, gpu="rtx5070")
    assert (result.exit, result.faults) == (1, [("build.no-kernels-for-gpu", "Dockerfile", 6)])


@pytest.mark.parametrize(
    "text",
    [
        f"{ROCM}RUN pip install torch==2.5.1",
        f"{ROCM}RUN pip install --upgrade torch",
        f"{ROCM}RUN pip install torch --index-url {TORCH}/cu124",
        f"{ROCM}RUN pip install torchvision==0.20.1",
        f"{ROCM}RUN python -m venv /v && . /v/bin/activate && pip install torch",
        "FROM rocm/dev-ubuntu-22.04:6.4\nRUN pip3 install torch",
    ],
)
def test_a_cuda_wheel_in_a_rocm_image_fails(project, text):
    assert project.dockerfile(text, gpu="mi300x").faults == [("build.wrong-vendor", "Dockerfile", 2)]


@pytest.mark.parametrize("packages", ["torch", "'torch>=2.1' torchvision", "accelerate", "torch==2.6.0"])
def test_pip_keeps_the_torch_of_the_image(project, packages):
    result = project.dockerfile(f"{ROCM}RUN pip install {packages}", gpu="mi300x")
    assert (result.status, result.builds) == ("ok", ["torch 2.6.0+rocm"])


@pytest.mark.parametrize(
    "steps",
    [
        f"RUN python -m pip install --no-cache-dir -qU torch -i {TORCH}/cu124",
        f"ARG CU=cu124\nRUN pip install torch --index-url {TORCH}/${{CU}}",
        f'ENV V=12.4.1\nRUN m=${{V%.*}} && pip install torch -i "{TORCH}/cu${{m//./}}"',
        f"RUN pip install torch -i {TORCH}/${{CU:-cu124}}",
        f"ENV PIP_INDEX_URL {TORCH}/cu124\nRUN pip install torch",
        f"RUN PIP_INDEX_URL={TORCH}/cu124 pip install torch",
        f"RUN set -e; export PIP_INDEX_URL={TORCH}/cu124; pip install torch",
        f"RUN pip config set global.index-url {TORCH}/cu124\nRUN pip install torch",
        f"RUN uv pip install --system torch --extra-index-url {TORCH}/cu124",
        "RUN uv pip install torch --torch-backend=cu124",
        'ARG SPEC="torch<2.7 numpy"\nRUN pip install $SPEC',
        'RUN ["pip", "install", "torch==2.6.0"]',
        "RUN bash -c 'pip install torch==2.6.0'",
        "RUN --mount=type=cache,target=/root/.cache \\\n pip install torch==2.6.0 > /dev/null 2>&1",
        "RUN <<EOF\nset -e\n# from scratch\npip install \\\n torch==2.6.0\nEOF",
        "COPY <<EOF /r.txt\ntorch==2.6.0\nEOF\nRUN pip install -r /r.txt",
        "RUN cat <<'EOF' > r.txt\ntorch==2.6.0\nEOF\nRUN pip install -r r.txt",
        "RUN pip install torch==2.6.0 || pip install torch==2.1.0",
        "RUN pip install torch==2.6.0\nRUN pip install torch timm",
        "RUN pip install torch==2.9.0 && pip uninstall -y torch && pip install torch==2.6.0",
        "RUN pip install torch==2.9.0 && pip install vllm==0.8.5 && pip uninstall -y vllm",
        'ARG D=gpu\nRUN if [ "$D" = "cpu" ]; then pip install torch==2.1.0; '
        'elif [ "$D" = gpu ]; then pip install torch==2.6.0; else pip install torch==2.2.0; fi',
        'ARG D=gpu\nRUN case "$D" in cpu) pip install torch==2.1.0;; cuda|gpu) pip install torch==2.6.0 ;; '
        "*) pip install torch==2.2.0;; esac",
        'ARG D=gpu\nRUN [ "$D" = cpu ] && pip install torch==2.1.0 || pip install torch==2.6.0',
        "RUN pip install torch==2.6.0 && echo 'pip install torch==2.1.0' # pip install torch==2.2.0",
        "RUN conda run -n ml python -m pip install torch==2.6.0",
    ],
)
def test_ways_to_install(project, steps):
    assert project.dockerfile(SLIM + steps).builds == ["torch 2.6.0+cu124"]


@pytest.mark.parametrize(
    "text",
    [
        f"{SLIM}RUN if nvidia-smi; then pip install torch==2.6.0; fi",
        f"{SLIM}ARG CU\nRUN pip install torch --index-url {TORCH}/$CU",
        f"{SLIM}ARG V\nRUN pip install torch==$V",
        f"{SLIM}RUN pip install $(cat flags) torch==2.6.0",
        f"{SLIM}RUN pip install -r requirements.txt",
        "FROM registry.example.com/base:1\nRUN pip install torch",
        "ARG BASE\nFROM $BASE",
    ],
)
def test_what_only_the_build_knows_is_unchecked(project, text):
    result = project.dockerfile(text, gpu="rtx5070")
    assert (result.status, result.builds) == ("ok", [])
    assert result.unchecked


def test_build_args_and_global_args(project):
    text = (
        "ARG V=12.8.1\nARG T=2.6.0\nFROM nvidia/cuda:${V}-devel-ubuntu22.04\nARG T\nRUN pip install torch==$T"
    )
    assert project.dockerfile(text).builds == ["torch 2.6.0+cu124"]
    result = project.dockerfile(text, "--build-arg", "V=11.7.1", "--build-arg", "T=2.7.0")
    assert (result.builds, result.faults) == (
        ["torch 2.7.0+cu126"],
        [("toolkit.too-old-for-gpu", "Dockerfile", 3)],
    )


def test_another_escape_character(project):
    assert project.dockerfile(f"# escape=`\n{SLIM}RUN pip install `\n torch==2.6.0").builds == [
        "torch 2.6.0+cu124"
    ]


def test_the_system_python_of_the_image_limits_torch(project):
    text = "FROM nvidia/cuda:12.8.1-runtime-ubuntu20.04\nRUN pip3 install torch"
    assert project.dockerfile(text).builds == ["torch 2.4.1+cu121"]


@pytest.mark.parametrize("image", ["python:3.13-slim", "python:3.11-alpine"])
def test_no_wheel_for_the_image(project, image):
    assert project.dockerfile(f"FROM {image}\nRUN pip install torch==2.2.2").ids == ["image.cannot-install"]


@pytest.mark.parametrize(
    "steps",
    [
        "COPY deps/gpu.txt .\nRUN pip install -r gpu.txt",
        "WORKDIR /app\nCOPY . .\nRUN cd deps && pip install -r gpu.txt",
        "COPY --chown=1:1 deps/*.txt /tmp/\nRUN pip install -r /tmp/gpu.txt",
        "COPY deps/gpu.txt /tmp/other.txt\nRUN uv pip sync --python 3.11 /tmp/other.txt",
        "RUN --mount=type=bind,source=deps,target=/d pip install --requirement=/d/gpu.txt",
    ],
)
def test_requirements_are_followed_into_the_context(project, steps):
    project.write("deps/gpu.txt", "numpy\ntorch==2.6.0")
    result = project.judge(project.write("docker/Dockerfile", SLIM + steps), gpu="rtx5070")
    assert result.faults == [("build.no-kernels-for-gpu", "deps/gpu.txt", 2)]


def test_a_used_file_is_not_judged_again_without_its_index(project):
    project.write("requirements.txt", "torch")
    text = f"{SLIM}COPY . .\nRUN pip install -r requirements.txt -i {TORCH}/cu126"
    result = project.dockerfile(text, "requirements.txt", gpu="gtx1080")
    assert (result.status, result.builds) == ("ok", ["torch 2.14.1+cu126"])


STAGES = f"""\
FROM python:3.11 AS old
RUN python -m venv /opt/env && /opt/env/bin/pip install torch==2.6.0
FROM old AS child
FROM python:3.11-slim AS copied
COPY --from=old /opt/env /opt/env
{SLIM}RUN pip install torch==2.9.0
"""


@pytest.mark.parametrize(("target", "ids"), [("child", 1), ("copied", 1), (None, 0)])
def test_only_what_reaches_the_stage_counts(project, target, ids):
    result = project.dockerfile(STAGES, *(["--target", target] if target else []), gpu="rtx5070")
    assert result.ids == ["build.no-kernels-for-gpu"] * ids


@pytest.mark.parametrize(
    ("image", "machine", "ids"),
    [
        ("pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime", {"gpu": "rtx5070"}, ["build.no-kernels-for-gpu"]),
        ("docker.io/pytorch/pytorch:2.7.1-cuda12.8-cudnn9-devel", {"gpu": "rtx5070"}, []),
        ("nvcr.io/nvidia/cuda:13.0.0-devel-ubuntu24.04", {"driver": "550"}, ["toolkit.newer-than-driver"]),
        ("nvidia/cuda:12.4.1-runtime-ubuntu22.04@sha256:ab", {"driver": "535"}, []),
        ("nvidia/cuda:13.0.0-devel-ubuntu24.04", {"gpu": "gtx1080"}, ["toolkit.dropped-gpu"]),
        ("nvidia/cuda:12.8.1-base-ubuntu24.04", {"gpu": "mi300x"}, ["image.wrong-vendor"]),
        ("rocm/pytorch:latest", {}, ["build.wrong-vendor"]),
        ("rocm/pytorch:latest", {"gpu": "mi300x"}, []),
        ("vllm/vllm-openai:v0.20.2", {"driver": "550"}, ["build.needs-newer-driver"]),
        ("tensorflow/tensorflow:2.18.0-gpu", {}, []),
        ("tensorflow/tensorflow:2.18.0", {}, ["build.cpu-only"]),
    ],
)
def test_base_images(project, image, machine, ids):
    assert project.dockerfile(f"FROM {image}", **machine).faults == [(each, "Dockerfile", 1) for each in ids]


def test_a_toolkit_is_fixed_by_another_image(project):
    fix = project.dockerfile("FROM nvidia/cuda:12.4.1-devel-ubuntu22.04", gpu="rtx5070").findings[0]["fixes"][
        0
    ]
    assert not project.dockerfile(f"FROM {fix['summary'].split()[-1]}", gpu="rtx5070").findings


def test_the_image_refuses_an_old_driver_whatever_its_wheel_needs(project):
    text = "FROM nvidia/cuda:13.0.0-base-ubuntu24.04\nRUN pip install torch==2.6.0"
    assert project.dockerfile(text, driver="550").ids[0] == "image.needs-newer-driver"
    assert project.dockerfile(text, gpu="h100", driver="550").status != "error"


@pytest.mark.parametrize(
    ("step", "severity"),
    [
        ("apt-get install -y curl nvidia-driver-535", "error"),
        ("apt install libnvidia-compute-550=550.54-1", "error"),
        ("dnf -y install cuda-drivers", "error"),
        ("sh ./NVIDIA-Linux-x86_64-550.54.run -s", "error"),
        ("amdgpu-install -y --usecase=rocm", "warning"),
        ("amdgpu-install -y --usecase=rocm --no-dkms", None),
        ("apt-get install -y cuda-toolkit-12-8 nvidia-container-toolkit nvidia-opencl-dev", None),
        ("apt-get purge nvidia-driver-535", None),
        ("wget https://example.com/NVIDIA-Linux-x86_64-550.54.run", None),
    ],
)
def test_a_driver_in_the_image(project, step, severity):
    findings = project.dockerfile(f"{RUNTIME}RUN {step}").findings
    expected = [("image.driver-installed", severity, 2)] if severity else []
    assert [(each["id"], each["severity"], each["line"]) for each in findings] == expected


@pytest.mark.parametrize(
    "step",
    [
        "nvcc -o app app.cu",
        "pip install flash-attn --no-build-isolation",
        'CMAKE_ARGS="-DGGML_CUDA=on" pip install llama-cpp-python',
        "FORCE_CUDA=1 pip install -e .",
        "DS_BUILD_OPS=1 pip install deepspeed",
        "cmake -B build -DGGML_CUDA=ON",
    ],
)
def test_compiling_needs_a_devel_image(project, step):
    assert project.dockerfile(f"{RUNTIME}RUN {step}").faults == [("image.no-compiler", "Dockerfile", 2)]
    assert project.dockerfile(f"{DEVEL}RUN {step}\n{RUNTIME}COPY --from=0 /out /out").status != "error"
    assert project.dockerfile(f"{RUNTIME}RUN apt install -y cuda-nvcc-12-8\nRUN {step}").status != "error"


@pytest.mark.parametrize(
    "step",
    [
        "pip install deepspeed llama-cpp-python .",
        "nvcc --version || true",
        "FORCE_CUDA=1 pip install /wheels/* git+https://example.com/pure-python.git",
        "pip install --no-index --find-links /wheels flash-attn",
        "pip install /w/flash_attn-2.8.3-cp311-cp311-linux_x86_64.whl && pip install flash-attn",
    ],
)
def test_steps_that_compile_no_gpu_code(project, step):
    assert project.dockerfile(f"{RUNTIME}RUN {step}").findings == []


@pytest.mark.parametrize(
    ("steps", "severity"),
    [
        ('ENV TORCH_CUDA_ARCH_LIST="8.0;8.6"\nRUN pip install .', "error"),
        ('ENV TORCH_CUDA_ARCH_LIST="8.0 8.6"', "warning"),
        ('ENV TORCH_CUDA_ARCH_LIST="8.0 8.6+PTX"\nRUN pip install .', None),
        ('ENV TORCH_CUDA_ARCH_LIST="8.0;Blackwell"\nRUN pip install .', None),
        ('ARG TORCH_CUDA_ARCH_LIST="9.0a+PTX"\nRUN python setup.py install', "error"),
        ("RUN cmake . -DCMAKE_CUDA_ARCHITECTURES='80-real;90-real'", "error"),
        ("RUN cmake . -DCMAKE_CUDA_ARCHITECTURES=80", None),
        ("RUN nvcc -gencode arch=compute_80,code=sm_80 a.cu", "error"),
        ("RUN nvcc -gencode=arch=compute_80,code=[sm_80,compute_80] a.cu", None),
        ("RUN nvcc -arch=sm_80 a.cu", None),
        ("RUN nvcc -arch=native a.cu", None),
        ("ENV PYTORCH_ROCM_ARCH=gfx90a\nRUN pip install .", None),
    ],
)
def test_arch_lists(project, steps, severity):
    findings = project.dockerfile(DEVEL + steps, gpu="rtx5070").findings
    expected = [("image.arch-list", severity, 2)] if severity else []
    assert [(each["id"], each["severity"], each["line"]) for each in findings] == expected


def test_the_arch_list_of_a_builder_stage(project):
    text = f"{ROCM.strip()} AS build\nRUN hipcc --offload-arch=gfx90a a.cpp\n{ROCM}COPY --from=build /a.out /"
    assert project.dockerfile(text, gpu="mi300x").faults == [("image.arch-list", "Dockerfile", 2)]


@pytest.mark.parametrize(
    ("image", "packages", "ids"),
    [
        ("python:3.11-slim", "onnxruntime-gpu==1.20.2", ["library.missing"]),
        ("python:3.11-slim", "faster-whisper", []),
        ("python:3.11-slim", "tensorflow==2.18.0", ["library.missing"]),
        ("python:3.11-slim", "'tensorflow[and-cuda]==2.18.0'", []),
        ("nvidia/cuda:12.4.1-cudnn-runtime-ubuntu22.04", "onnxruntime-gpu==1.20.2", []),
        ("nvidia/cuda:12.4.1-cudnn-runtime-ubuntu22.04", "ctranslate2==4.4.0", ["library.missing"]),
        ("nvidia/cuda:12.4.1-runtime-ubuntu22.04", "ctranslate2==4.5.0 nvidia-cudnn-cu12", []),
    ],
)
def test_frameworks_that_bring_no_cuda_libraries(project, image, packages, ids):
    assert project.dockerfile(f"FROM {image}\nRUN pip install {packages}").ids == ids


def test_variables_of_the_image(project):
    wheel = f"{SLIM}RUN pip install torch -i {TORCH}/rocm6.4\n"
    assert project.dockerfile(wheel, gpu="rx6700xt").status == "error"
    assert project.dockerfile(f"{wheel}ENV HSA_OVERRIDE_GFX_VERSION=10.3.0", gpu="rx6700xt").status == "ok"
    assert project.dockerfile(f"{DEVEL}ENV CUDA_VISIBLE_DEVICES=all").faults == [
        ("gpu.hidden", "Dockerfile", 2)
    ]
    assert project.dockerfile(f"{DEVEL}ENV CUDA_VISIBLE_DEVICES=3").findings == []
