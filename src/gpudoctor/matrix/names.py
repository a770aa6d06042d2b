"""Resolves a GPU name as people type it. It never picks one of several silently."""

import difflib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpudoctor.errors import InputError
from gpudoctor.matrix.gpus import essence, name_key
from gpudoctor.matrix.hardware import PCI_VENDORS, GpuModel, vendor_of
from gpudoctor.snapshot import Gpu

if TYPE_CHECKING:
    from gpudoctor.matrix.store import Matrix

# "Quadro RTX 6000" keeps its brand, since three later cards are called RTX 6000 too.
_OPTIONAL = re.compile(r"^(?:rtx|gtx|gt|rx|quadro(?! rtx)|ai pro|pro) ")
_PARTS = re.compile(r"[a-z]+|[0-9]+")
_MOST_LISTED = 8
_LONGEST_NAME = 200


def resolve(matrix: "Matrix", text: str) -> tuple[Gpu, tuple[GpuModel, ...]]:
    """The GPU that the text describes, and the models that it stands for."""
    typed = text.strip().lower()[:_LONGEST_NAME]
    if arch := _architecture(typed):
        if not matrix.architecture(arch):
            known = [each.arch for each in matrix.architectures if each.vendor == vendor_of(arch)]
            raise InputError(f"unknown architecture {arch}; the known ones are {', '.join(known)}")
        return Gpu(vendor=vendor_of(arch), name=arch, arch=arch, origins=("compat",)), ()
    if match := re.fullmatch(r"\[?(?:0x)?(10de|1002):(?:0x)?([0-9a-f]{4})\]?", typed):
        return _by_id(matrix, f"{match[1]}:{match[2]}")
    if match := re.search(r"\[([^]]*[g-z][^]]*)\](?!.*\[[^]]*[g-z])", typed):  # "AD107 [GeForce RTX 4060]"
        typed = match[1]
    models = _named(matrix, typed) or _family(matrix, typed)
    if not models:
        raise InputError(f"unknown GPU {text!r}{_near_matches(matrix, typed)}")
    if len({each.arch for each in models}) > 1:
        raise InputError(f"{text!r} could be several GPUs that differ; name one of {_listed(models)}")
    return _gpu(models, typed), tuple(models)


def completions(matrix: "Matrix", typed: str) -> list[str]:
    """Names without spaces that start as typed, for the shell."""
    words = [*matrix.gpu_index.by_name, *(each.arch for each in matrix.architectures)]
    return sorted({word for word in words if word.startswith(typed.lower())} - {""})


def _architecture(typed: str) -> str | None:
    if match := re.fullmatch(r"(?:sm|compute)[_ -]?([0-9]{1,2})\.?([0-9])[af]?", typed):
        return f"sm_{match[1]}{match[2]}"
    if match := re.fullmatch(r"([0-9]{1,2})\.([0-9])[af]?", typed):
        return f"sm_{match[1]}{match[2]}"
    match = re.fullmatch(r"(gfx[0-9a-f]{3,4})(?::\S*)?", typed)
    return match[1] if match else None


def _by_id(matrix: "Matrix", pci_id: str) -> tuple[Gpu, tuple[GpuModel, ...]]:
    gpu = Gpu(vendor="amd" if pci_id.startswith(PCI_VENDORS["amd"]) else "nvidia", pci_id=pci_id)
    model, arch = matrix.gpu_model(gpu), matrix.gpu_arch(gpu)
    if not arch:
        raise InputError(f"unknown PCI id {pci_id}; name the GPU or its architecture instead")
    found = Gpu(gpu.vendor, model.name if model else None, arch, pci_id=pci_id, origins=("compat",))
    return found, tuple(matrix.gpu_index.candidates(gpu))


def _named(matrix: "Matrix", typed: str) -> list[GpuModel]:
    key = name_key(typed)
    if not key:
        return []
    models = matrix.gpu_index.by_name.get(key) or [
        each for each in matrix.gpu_models if key in _short_keys(each)
    ]
    # Before RTX 30 a laptop GPU had its desktop namesake's name; "gtx1080 laptop" asks for that one.
    cards = {each.name.lower() for each in models if each.form != "laptop"}
    return [each for each in models if each.form != "laptop" or each.name.lower() not in cards]


def _short_keys(model: GpuModel) -> set[str]:
    names = [essence(name) for name in model.names]
    if model.form == "laptop" and "laptop" not in names[0]:
        names.append(f"{names[0]} laptop")
    return {form.replace(" ", "") for name in names for form in (name, _OPTIONAL.sub("", name))}


def _family(matrix: "Matrix", typed: str) -> list[GpuModel]:
    """The models whose names hold every typed word: "a100 80gb"."""
    words = essence(typed).split()
    if not any(len(word) > 2 or not (word.isalpha() or word.isdecimal()) for word in words):
        return []
    patterns = [re.compile(rf"\b{' '.join(_PARTS.findall(word))}\b") for word in words]

    def matches(model: GpuModel) -> bool:
        spaced = " ".join(_PARTS.findall(f"{essence(' '.join(model.names))} {model.form}"))
        return all(pattern.search(spaced) for pattern in patterns)

    return list(filter(matches, matrix.gpu_models))


def _gpu(models: Sequence[GpuModel], typed: str) -> Gpu:
    model = models[0]
    if len(models) > 1:
        return Gpu(model.vendor, essence(typed).upper(), model.arch, origins=("compat",))
    return Gpu(
        vendor=model.vendor,
        name=model.name,
        arch=model.arch,
        pci_id=f"{PCI_VENDORS[model.vendor]}:{model.pci_ids[0]}" if model.pci_ids else None,
        revision=model.revisions[0] if model.revisions else None,
        origins=("compat",),
    )


def _near_matches(matrix: "Matrix", typed: str) -> str:
    index = matrix.gpu_index.by_name
    keys = difflib.get_close_matches(name_key(typed), index, n=5, cutoff=0.6)
    near = [model for key in keys for model in index[key]]
    other = "an architecture such as sm_89 or gfx1100"
    return f"; did you mean {_listed(near)}? Or give {other}" if near else f"; give a model, or {other}"


def _listed(models: Sequence[GpuModel]) -> str:
    names = list(dict.fromkeys(f"{Gpu(each.vendor, each.name).label} ({each.arch})" for each in models))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
