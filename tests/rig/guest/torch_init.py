"""Loads its libraries and finds GPUs as PyTorch does. Tensors hold no data."""

import ctypes
import glob
import os
import sys
import types
import warnings

from . import version

FACTS: dict = {}
__version__ = version.__version__
_here = os.path.dirname(os.path.abspath(__file__))

ctypes.CDLL(f"{_here}/lib/libtorch_global_deps.so", ctypes.RTLD_GLOBAL)
for _soname in FACTS["preload"]:
    for _path in glob.glob(f"{os.path.dirname(_here)}/nvidia/*/lib/{_soname}")[:1]:
        ctypes.CDLL(_path)
try:
    _lib = ctypes.CDLL(f"{_here}/lib/libtorch_python.so")
except OSError as error:
    raise ImportError(str(error)) from None


def _cuda_devices():
    count, number = ctypes.c_int(), ctypes.c_int()
    status = _lib.cudaGetDeviceCount(ctypes.byref(count))
    _lib.cudaDriverGetVersion(ctypes.byref(number))
    _lib.cudaGetErrorString.restype = ctypes.c_char_p
    if status == 100:
        return []
    if status == 35 and not number.value:
        raise RuntimeError("Found no NVIDIA driver on your system.")
    if status == 35:
        raise RuntimeError(f"The NVIDIA driver on your system is too old (found version {number.value}).")
    if status == 999:
        raise RuntimeError("CUDA unknown error")
    if status:
        reason = _lib.cudaGetErrorString(status).decode()
        raise RuntimeError(f"Unexpected error from cudaGetDeviceCount(). Error {status}: {reason}")
    driver, found = ctypes.CDLL("libcuda.so.1"), []
    for index in range(count.value):
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        driver.cuDeviceGetName(name, 256, index)
        driver.cuDeviceTotalMem_v2(ctypes.byref(memory), index)
        driver.cuDeviceComputeCapability(ctypes.byref(count), ctypes.byref(number), index)
        name, major, minor = name.value.decode(), count.value, number.value
        found.append({"name": name, "arch": name, "major": major, "minor": minor, "memory": memory.value})
    return found


def _devices():
    if version.hip:
        from ._hsa import hip_devices

        return hip_devices()
    return _cuda_devices() if version.cuda else []


def _device_count():
    try:
        return len(_devices())
    except RuntimeError as error:
        if "Found no" not in str(error):
            warnings.warn(f"CUDA initialization: {error}", stacklevel=3)
        return 0


def _properties(device=None):
    if not (version.cuda or version.hip):
        raise AssertionError("Torch not compiled with CUDA enabled")
    gpus, index = _devices(), int(str(device or 0).removeprefix("cuda").lstrip(":") or 0)
    if not gpus:
        raise RuntimeError(f"No {'HIP' if version.hip else 'CUDA'} GPUs are available")
    if index >= len(gpus):
        raise AssertionError("Invalid device id")
    gpu = gpus[index]
    return types.SimpleNamespace(
        **gpu, total_memory=gpu["memory"], gcnArchName=gpu["arch"], multi_processor_count=64
    )


def _runs_on(arch, gpu):
    if version.hip:
        return arch == gpu.gcnArchName and not gpu.misread
    kind, target = arch.split("_")
    built, actual = divmod(int(target.rstrip("af")), 10), (gpu.major, gpu.minor)
    if target.endswith("a"):
        return built == actual
    return built <= actual and (built[0] == actual[0] or (kind == "compute" and not target.endswith("f")))


def _cudnn_version():
    if not version.cuda:
        return 3002000 if version.hip else None  # MIOpen's
    number, built = _lib.cudnnGetVersion(), FACTS["cudnn"]
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    if major != built[0] or rest // 100 < built[1]:
        raise RuntimeError(
            f"cuDNN version incompatibility: PyTorch was compiled  against {built} "
            f"but found runtime version {(major, *divmod(rest, 100))}."
        )
    return number


class Tensor:
    """Every operation launches a kernel, which fails where the build has none for the GPU."""

    def __init__(self, *shape, device="cpu", **options):
        self.device, self.is_cuda = device, str(device) != "cpu"
        if self.is_cuda:
            _properties(device)

    def _launch(self, *arguments, **options):
        if self.is_cuda and not any(_runs_on(arch, _properties(self.device)) for arch in FACTS["archs"]):
            if version.hip:
                raise RuntimeError("HIP error: invalid device function")
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return self

    __add__ = __sub__ = __mul__ = __matmul__ = sum = mean = matmul = _launch

    def to(self, device):
        return Tensor(device=device)

    def cuda(self, device=0):
        return self.to(device)

    def cpu(self):
        return self.to("cpu")

    def item(self):
        return 0.0


def _filled(*shape, **options):
    return Tensor(*shape, **options)._launch()


def _module(name, **members):
    module = sys.modules[f"torch.{name}"] = types.ModuleType(f"torch.{name}")
    module.__dict__.update(members)
    return module


tensor = empty = Tensor
zeros = ones = rand = randn = _filled
matmul = mm = Tensor._launch
device = str
float16, bfloat16, float32 = "float16", "bfloat16", "float32"
_built = bool(version.cuda or version.hip)
_C = _module("_C", _GLIBCXX_USE_CXX11_ABI=True, _cuda_getArchFlags=lambda: " ".join(FACTS["archs"]))
__config__ = _module(
    "__config__",
    show=lambda: "  - Build settings: " + "".join(f"{k}={v}, " for k, v in FACTS["settings"].items() if v),
)
cuda = _module(
    "cuda",
    is_available=lambda: _device_count() > 0,
    device_count=_device_count,
    init=lambda: _properties() and None,
    synchronize=lambda device=None: _properties(device) and None,
    current_device=lambda: _properties() and 0,
    empty_cache=lambda: None,
    get_device_properties=_properties,
    get_device_name=lambda device=None: _properties(device).name,
    get_device_capability=lambda device=None: (_properties(device).major, _properties(device).minor),
    get_arch_list=lambda: list(FACTS["archs"]) if _device_count() else [],
)
backends = _module(
    "backends",
    cuda=_module("backends.cuda", is_built=lambda: _built),
    cudnn=_module("backends.cudnn", version=_cudnn_version, is_available=lambda: _built, enabled=True),
    mps=_module("backends.mps", is_available=lambda: False, is_built=lambda: False),
)
