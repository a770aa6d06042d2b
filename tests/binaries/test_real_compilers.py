"""Files that nvcc, hipcc and Clang's bundler make here."""

import glob
import os
import re

import pytest

from gpudoctor.binaries.gpucode import read_gpu_code
from gpudoctor.readers.binary import survey
from tests.binaries.vendor_tools import as_cuobjdump_names, find, listed_by_cuobjdump, need, output

KERNEL = "__global__ void k(int *p) { *p = 7; }\nint main() { k<<<1, 1>>>(0); }\n"


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        ([], ["sm_86"]),
        (["-fatbin"], ["compute_80"]),
        (["-fatbin", "-Xfatbin=-compress-all"], ["sm_100f", "compute_120f"]),
        (["-fatbin", "-Xfatbin=-compress-all", "--compress-mode=speed"], ["sm_90a"]),
        (["-cubin"], ["sm_90a"]),
    ],
)
def test_nvcc(tmp_path, flags, targets):
    nvcc = need("nvcc")
    release = re.search(r"release (\d+\.\d+)", output(nvcc, "--version"))[1]
    if float(release) < 12.9:
        pytest.skip("needs CUDA 12.9 or later")
    (tmp_path / "k.cu").write_text(KERNEL)
    codes = [f"-gencode=arch=compute_{each.partition('_')[2]},code={each}" for each in targets]
    output(nvcc, "k.cu", "-o", "k", *flags, *codes, cwd=tmp_path)
    code = survey(str(tmp_path / "k")).binaries[0].code
    assert code.targets == tuple(targets)
    assert code.cuda == (release if targets[0].startswith("sm") else None)
    if cuobjdump := find("cuobjdump"):
        assert as_cuobjdump_names(code.targets) == listed_by_cuobjdump(cuobjdump, tmp_path / "k")


def test_a_program_without_kernels_is_tied_to_no_gpu(tmp_path):
    (tmp_path / "k.cu").write_text("int main() { return cudaFree(0); }")
    output(need("nvcc"), "k.cu", "-o", "k", "-arch=sm_80", cwd=tmp_path)
    code = survey(str(tmp_path / "k")).binaries[0].code
    assert (code.targets, code.partial) == ((), ("sm_80", "compute_80"))


def test_hipcc(tmp_path):
    hipcc = need("hipcc")
    (tmp_path / "k.hip").write_text(f"#include <hip/hip_runtime.h>\n{KERNEL}")
    flags = [f"--offload-arch={each}" for each in ("gfx90a:xnack-", "gfx1030")]
    output(hipcc, "k.hip", "-o", "k", *flags, cwd=tmp_path, env=os.environ | {"HIP_PLATFORM": "amd"})
    assert read_gpu_code(tmp_path / "k").targets == ("gfx90a", "gfx1030")


def test_rocrand_agrees_with_roc_obj_ls():
    library = next(iter(glob.glob("/usr/lib/*/librocrand.so.1")), None) or pytest.skip("needs librocrand1")
    listed = re.findall(r"amdhsa--(gfx\w+)", output(need("roc-obj-ls"), os.path.realpath(library)))
    assert set(read_gpu_code(library).targets) == set(listed) != set()


def test_clangs_compressed_bundle(tmp_path):
    bundler = need("clang-offload-bundler")
    if "--compress" not in output(bundler, "--help"):
        pytest.skip("needs Clang 18 or later")
    (tmp_path / "code").write_bytes(b"code" * 100_000)
    targets = "host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx942,hipv4-amdgcn-amd-amdhsa--gfx1100"
    output(
        bundler,
        "--compress",
        "--type=bc",
        f"--targets={targets}",
        *["--input=code"] * 3,
        "--output=z",
        cwd=tmp_path,
    )
    assert (tmp_path / "z").read_bytes().startswith(b"CCOB")
    assert read_gpu_code(tmp_path / "z").targets == ("gfx942", "gfx1100")
