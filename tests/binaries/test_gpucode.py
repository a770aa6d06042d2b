import random
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudoctor.binaries import zipped
from gpudoctor.binaries.compression import inflate
from gpudoctor.binaries.errors import BinaryError
from gpudoctor.binaries.gpucode import read_containers, read_gpu_code, summarise
from gpudoctor.binaries.source import Memory
from tests.binaries import samples

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
CUDA_TARGETS = st.from_regex(r"(sm|compute)_(7[05]|8[069]|90a?|1[02][03][af]?)", fullmatch=True)


def read(data):
    return summarise(read_containers(Memory(data)))


def test_a_target_of_a_few_kernels_is_partial(tmp_path):
    path = tmp_path / "lib.so"
    path.write_bytes(samples.library("sm_80 sm_100 compute_90", special=["sm_89"]))
    code = read_gpu_code(path)
    assert (code.targets, code.partial, code.ptx_isa) == (
        ("sm_80", "sm_100", "compute_90"),
        ("sm_89",),
        "8.4",
    )
    assert read_gpu_code(path, sample=3).counts == {"sm_80": 3, "sm_100": 3, "compute_90": 3}


def test_many_tuned_kernels_do_not_make_the_portable_targets_partial():
    data = samples.container("sm_75", "sm_80", "sm_86") * 12
    data += (samples.container("sm_90a") + samples.container("sm_100", "sm_120")) * 100
    assert read(data).targets == ("sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120")


@seeded
@given(st.lists(st.tuples(st.sets(CUDA_TARGETS), st.integers(0, 9000)), min_size=1, max_size=6))
def test_fatbins_are_found_across_any_padding(layout):
    data = b"".join(samples.container(*targets) + bytes(padding) for targets, padding in layout)
    assert [each.targets for each in read_containers(Memory(data))] == [targets for targets, _ in layout]


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("method", [0, 1])
def test_compressed_bundles(version, method):
    code = random.Random(0).randbytes(300_000)
    one = samples.compressed(
        samples.bundle("gfx90a:sramecc+:xnack-", "gfx11-generic", code=code), version, method
    )
    assert read((one + bytes(100)) * 3).counts == {"gfx90a": 3, "gfx11-generic": 3}


def test_a_later_bundle_format_is_refused_by_name():
    with pytest.raises(BinaryError, match="format 4"):
        read(b"CCOB\4\0\1\0" + bytes(100))


def test_other_wrappers():
    assert read(samples.dll(samples.container("sm_86"))).targets == ("sm_86",)
    members = (b"odd", samples.library("sm_75"), samples.library("sm_80"))
    assert read(samples.static_library(*members)).targets == ("sm_75", "sm_80")


@pytest.mark.parametrize(
    "data", [samples.container("sm_80"), samples.bundle("gfx90a"), samples.library("sm_80")], ids=len
)
def test_a_truncated_file_is_not_taken_for_a_whole_one(data):
    with pytest.raises(BinaryError, match="cut short"):
        read(data[:-3])


def test_lz4_copies_overlap():
    block = b"\x2fab\x02\x00\x03" + b"\x10c"  # "ab", 22 more from two back, then "c"
    assert inflate(Memory(block), "lz4", 100) == b"ab" * 12 + b"c"
    assert inflate(Memory(block), "lz4", 5) == b"ababa"


@seeded
@given(st.integers(0, 40_000))
def test_a_match_is_found_once_wherever_chunks_meet(offset):
    source = Memory(bytes(offset) + b"sm_75 sm_80" + bytes(9000))
    assert [(at, match[0]) for at, match in source.find(re.compile(rb"(sm_\d+ ?)+"))] == [
        (offset, b"sm_75 sm_80")
    ]


def test_a_deflated_member_reads_at_any_offset(tmp_path):
    dice = random.Random(1)
    content = b"".join(dice.randbytes(2000) + bytes(dice.randrange(400_000)) for _ in range(30))
    path = tmp_path / "a.zip"
    path.write_bytes(samples.wheel({"a": content}))
    with zipfile.ZipFile(path) as archive:
        member = zipped.open_member(Memory(path.read_bytes()), archive.infolist()[0])
    for offset in [len(content) - 5, *(dice.randrange(len(content)) for _ in range(100))]:
        size = dice.choice([1, 48, 600_000])
        assert member.peek(offset, size) == content[offset : offset + size]
