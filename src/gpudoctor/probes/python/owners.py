"""Which distribution an import really comes from, where several claim it."""

import os
import re
from collections.abc import Sequence

from gpudoctor.probes.python.distributions import Distribution, Entry

# Distribution names, and the import or folder that they all write.
_SHARED = {
    r"(py)?torch": "torch",
    r"tensorflow(-gpu|-cpu|-rocm|-intel|-cpu-aws)?|tf-nightly(-cpu|-gpu)?|intel-tensorflow": "tensorflow",
    r"(amd-)?cupy(-cuda\d+x?|-rocm[-\d]*)?": "cupy",
    r"onnxruntime(-gpu|-rocm|-migraphx|-directml|-openvino|-training)?|ort-nightly(-gpu)?": "onnxruntime",
    r"(pytorch-)?triton(-rocm|-xpu|-windows)?": "triton",
    r"tensorrt(-cu\d+)?-libs": "tensorrt_libs",
    r"llama-cpp-python": "llama_cpp",
    r"flash-attn": "flash_attn",
    # Their wheels for each CUDA major use the same file names.
    **{rf"nvidia-{name}-cu\d+": f"nvidia/{name}" for name in ("cudnn", "nccl", "cusparselt", "nvshmem")},
}
_OWN_NAME = "torchvision|torchaudio|jax|jaxlib|numba|ctranslate2|xformers|bitsandbytes|deepspeed|vllm"
OWNER_NAMES = "|".join((*_SHARED, _OWN_NAME))
_OWNER = re.compile(
    "|".join(f"(?P<_{index}>{pattern})" for index, pattern in enumerate((*_SHARED, _OWN_NAME)))
)
_GPU_FILE = re.compile(r"(?:torch|providers|ggml)[_-](?:cuda|hip|rocm|migraphx)\.(?:so|dll)")
_HASH_LIMIT = 1 << 20
_WITNESSES = 8


def provided_by(name: str) -> str | None:
    """The import or folder of this distribution, if it is one that two may claim."""
    match = _OWNER.fullmatch(name)
    return (*_SHARED.values(), name)[int(match.lastgroup[1:])] if match and match.lastgroup else None


def is_cpu_only(distribution: Distribution) -> bool:
    name = distribution.name
    if provided_by(name) in ("torch", "onnxruntime", "llama_cpp") and distribution.record:
        return not _GPU_FILE.search(distribution.record)
    return "+cpu" in distribution.version or bool(re.search("-cpu|intel", name))


def displaced(rivals: Sequence[Distribution], provides: str) -> list[Distribution]:
    """Those of `rivals`, given in the order of sys.path, whose files an import does not get."""
    first = [each for each in rivals if each.site == rivals[0].site]
    behind = [each for each in rivals if each not in first]
    if len(first) == 1:
        return behind
    if provides.startswith("nvidia/"):  # cuDNN 8 and 9 share only their headers, so both may be whole
        return [each for each in first if _intact(each, first, ".so") is False] + behind
    # Where the records cannot tell, the last one installed wrote last.
    whole = {each: _intact(each, first, "") for each in first}
    winner = max(first, key=lambda each: ({True: 2, None: 1, False: 0}[whole[each]], _installed_at(each)))
    return [each for each in rivals if each is not winner]


def holds(distribution: Distribution, relative: str) -> bool:
    """Whether the file on disk is the one that this distribution installed."""
    entry = distribution.entries.get(relative)
    return entry is not None and _matches(f"{distribution.site}/{relative}", entry)


def _intact(distribution: Distribution, rivals: Sequence[Distribution], kind: str) -> bool | None:
    """Tests the smallest few files that a rival records differently. None where there are none."""
    others = [rival.entries for rival in rivals if rival is not distribution]
    disputed = sorted(
        (entry.size or 0, path)
        for path, entry in distribution.entries.items()
        if kind in path and entry.digest and not path.startswith("..")
        if any(path in other and other[path].digest not in ("", entry.digest) for other in others)
    )
    witnesses = disputed[:_WITNESSES] + disputed[-1:]
    return all(holds(distribution, path) for _, path in witnesses) if disputed else None


def _matches(path: str, entry: Entry) -> bool:
    import base64
    import hashlib

    try:
        size = os.path.getsize(path)
        if entry.size not in (None, size) or not os.path.isfile(path):
            return False
        if size > _HASH_LIMIT or not entry.digest.startswith("sha256="):
            return True
        with open(path, "rb") as file:
            digest = hashlib.sha256(file.read()).digest()
    except (OSError, ValueError):
        return False
    return entry.digest == "sha256=" + base64.urlsafe_b64encode(digest).rstrip(b"=").decode()


def _installed_at(distribution: Distribution) -> int:
    try:
        return os.stat(distribution.info).st_mtime_ns
    except OSError:
        return 0
