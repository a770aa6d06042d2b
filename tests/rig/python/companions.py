"""The packages that are built against PyTorch."""

import json
import re

from tests.rig.binaries import elf
from tests.rig.case import Package, numbers
from tests.rig.cuda import cudalibs
from tests.rig.machine import PYTHON_VERSION, guest
from tests.rig.python.pytorch import abi_symbols, commit, full_version
from tests.rig.python.wheel import EXTENSION, Wheel

STABLE_ABI = {"torchvision": ((0, 29), "_stable"), "torchaudio": ((2, 11), ".abi3")}  # since, and suffix


def _extension(wheel: Wheel, path: str) -> None:
    """A library with no search path of its own: it relies on torch being loaded first."""
    needed = ["libc10.so", "libtorch.so", "libtorch_cpu.so"]
    if wheel.package.cuda:
        needed += [*wheel.sonames("cudart"), "libc10_cuda.so", "libtorch_cuda.so"]
    elif wheel.package.rocm:
        needed += ["libamdhip64.so", "libc10_hip.so", "libtorch_hip.so"]
    symbols = abi_symbols(wheel.package.built_for) if wheel.package.built_for else ()
    wheel.binary(path, needed=needed, kernels=True, symbols=symbols)


def domain_library(wheel: Wheel) -> None:
    """torchvision and torchaudio. Only the version's suffix and the binary tell their CUDA."""
    package, name = wheel.package, wheel.package.key
    path = {"torchvision": "_C{}.so", "torchaudio": "lib/libtorchaudio{}.so"}[name]
    since, suffix = STABLE_ABI[name]
    path = path.format(suffix * (numbers(package.version, 2) >= since))
    _extension(wheel, f"{name}/{path}")
    source = f"__version__ = {full_version(package)!r}\ngit_version = {commit(package)!r}\n"
    body = "from .version import __version__\n"
    if name == "torchvision":
        major, minor = numbers(package.cuda, 2)
        number = major * 1000 + minor * 10 if major else -1
        wheel.write("torchvision/extension.py", guest("torchvision_extension.py", cuda=number))
        source += "from torchvision.extension import _check_cuda_version\n"
        source += "if _check_cuda_version() > 0:\n    cuda = _check_cuda_version()\n"
        if package.cuda and package.installer != "conda":
            cudart = wheel.parts["cudart"].soname.replace(".so", ".41118559.so")
            wheel.write(f"torchvision.libs/{cudart}", elf.shared_object(cudart))
    wheel.write(f"{name}/version.py", source)
    wheel.module(name, body, loads=[path] * (name == "torchaudio"), first="torch")


def xformers(wheel: Wheel) -> None:
    package = wheel.package
    major, minor = numbers(package.cuda, 2)
    pins = [match[1] for line in package.requires if (match := re.match(r"torch\s*\(?==\s*([\w.]+)", line))]
    installed = [other.version for other in wheel.case.package if other.key == "torch"]
    built_for = Package("torch", [*pins, *installed, "2.5.1"][0].split("+")[0], package.cuda, package.rocm)
    targets = [
        re.sub(r"\D*(\d+)(\d)", r"\1.\2", a) + "+PTX" * a.startswith("c") for a in package.archs.split()
    ]
    metadata = {
        "version": {
            "cuda": major * 100 + minor or None,
            "hip": package.rocm or None,
            "torch": full_version(built_for),
            "python": f"{PYTHON_VERSION}.10",
        },
        "env": {"TORCH_CUDA_ARCH_LIST": " ".join(targets), "XFORMERS_BUILD_TYPE": "Release"},
    }
    wheel.write("xformers/cpp_lib.json", json.dumps(metadata))
    wheel.write("xformers/version.py", f'__version__ = "{package.version}"\n')
    _extension(wheel, "xformers/_C.so")
    wheel.module("xformers", first="torch")


def flash_attn(wheel: Wheel) -> None:
    _extension(wheel, f"flash_attn_2_cuda{EXTENSION}")
    wheel.module("flash_attn", loads=[f"../flash_attn_2_cuda{EXTENSION}"], first="torch")


def bitsandbytes(wheel: Wheel) -> None:
    """One library per CUDA release, up to the one of the case."""
    wheel.binary("bitsandbytes/libbitsandbytes_cpu.so")
    for major, minor in (numbers(row, 2) for row in cudalibs.RELEASES.split("\n")):
        if (11, 7) <= (major, minor) <= numbers(wheel.package.cuda, 2):
            needed = cudalibs.sonames(cudalibs.release(f"{major}.{minor}"), ["cudart", "cublas", "cusparse"])
            path = f"bitsandbytes/libbitsandbytes_cuda{major}{minor}.so"
            wheel.binary(path, needed=needed, runpath="/usr/local/cuda/lib64", kernels=True)
    wheel.module("bitsandbytes", first="torch")
