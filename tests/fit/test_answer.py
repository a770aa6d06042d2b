"""The verdict, and the changes that are offered."""

import re

import pytest

from gpudoctor import api
from gpudoctor.catalog import load_catalog
from gpudoctor.errors import InputError
from gpudoctor.sizing.devices import machine_pool
from gpudoctor.snapshot import Gpu, Snapshot
from tests.core.commands import HEALTHY
from tests.fit.files import write_folder
from tests.fit.folders import LLAMA_8B, decoder
from tests.fit.gguf_designs import write_design
from tests.pipelines.running import refusal, run_json

GIB = 1 << 30


@pytest.fixture
def llama(tmp_path):
    return write_folder(tmp_path / "llama", *decoder())


def changes(report):
    return {each.levers: each for each in report.placements[0].changes}


def test_the_outcome_follows_the_range(llama):
    total = api.fit(llama, memory="80GB").placements[0].total_bytes
    for size, outcome, status, code in (
        (total.high, "fits", "ok", 0),
        (total.low, "tight", "warning", 0),
        (total.low - (2 << 20), "does not fit", "error", 1),
    ):
        exit_code, report = run_json("fit", llama, "--memory", f"{(size >> 20) + 1}MiB")
        assert (report["outcome"], report["status"], exit_code) == (outcome, status, code)


@pytest.mark.parametrize("engine", ["transformers", "vllm", "llama.cpp", "ollama"])
def test_the_longest_context_is_the_last_that_fits(llama, engine):
    asked = {"gpu": "rtx4090", "engine": engine}
    longest = api.fit(llama, **asked).max_context
    assert api.fit(llama, context=longest, **asked).outcome == "fits"
    assert api.fit(llama, context=longest + 256, **asked).outcome != "fits"


def test_vllms_changes_fit_when_asked_again(llama):
    asked = {"gpu": "rtx4090", "engine": "vllm", "context": "80k"}
    offered = changes(api.fit(llama, **asked))
    shorter = re.search(r"--max-model-len (\d+)", offered["context",].flags)[1]
    assert "--kv-cache-dtype fp8" in offered["cache-type",].flags
    assert "--tensor-parallel-size 2" in offered["gpus",].flags
    for change in ({"context": shorter}, {"cache_type": "fp8"}, {"dtype": "fp8"}, {"gpu": "2x rtx4090"}):
        assert api.fit(llama, **asked | change).outcome == "fits"


def test_llama_cpp_offloads_experts_before_layers(tmp_path):
    moe, dense = (api.fit(write_design(tmp_path, name), gpu="rtx4060") for name in ("qwen3_moe", "gemma3"))
    assert re.search(r"-ngl 999 --n-cpu-moe \d+", changes(moe)["offload",].flags)
    assert re.search(r"-ngl \d\d?$", changes(dense)["offload",].flags)


def test_training_is_a_range_that_each_kind_lowers(llama):
    full, lora, qlora = (api.fit(llama, gpu="rtx4080", train=kind) for kind in ("full", "lora", "qlora"))
    totals = [each.placements[0].total_bytes for each in (full, lora, qlora)]
    assert 16 <= totals[0].low / full.model.parameters < totals[0].high / full.model.parameters < 20
    assert totals[0].low > totals[1].high > totals[1].low > totals[2].high
    assert "QLoRA" in changes(lora)["training",].summary


@pytest.mark.parametrize(
    "more", [{"model_type": "novel"}, {"num_kv_shared_layers": 4}, {"layer_types": ["compressed"] * 32}]
)
def test_an_unknown_design_gives_only_its_weights(tmp_path, more):
    folder = write_folder(tmp_path, *decoder(**more))
    report = api.fit(folder, gpu="rtx4090")
    assert (report.outcome, report.cache_bytes, report.max_context) == ("unknown", None, None)
    assert "design is unknown" in report.unchecked[0].why
    assert api.fit(folder, gpu="rtx4060").outcome == "does not fit"


def test_a_design_that_nobody_has_measured_gives_no_error_by_its_cache(tmp_path):
    folder = write_folder(tmp_path, *decoder(("internlm2", *LLAMA_8B[1:])))
    assert api.fit(folder, gpu="rtx4090", context="128k").status == "warning"
    assert api.fit(folder, gpu="rtx4060").status == "error"


@pytest.mark.parametrize(
    ("flags", "arrangement", "outcomes"),
    [
        ({"gpu": ["rtx4090", "mi300x"]}, "compared", ["does not fit", "fits"]),
        ({"gpu": ["rtx4090"] * 4}, "pooled", ["fits"]),
        ({"gpu": "4x rtx4090"}, "pooled", ["fits"]),
        ({"gpu": ["rtx4090", "l40s", "rtx3090"], "pool": True}, "pooled", ["fits"]),
        ({"source": HEALTHY}, "single", ["fits"]),
    ],
)
def test_gpus_are_pooled_or_compared(flags, arrangement, outcomes):
    report = api.fit("32b", **flags)
    assert (report.arrangement, [each.outcome for each in report.placements]) == (arrangement, outcomes)
    assert report.status != "error"
    assert arrangement == "single" or arrangement in str(report)


@pytest.mark.parametrize("gpu", ["mi300a", "gb10", "strix halo 128gb"])
def test_unified_memory_is_counted_once_and_never_offloaded_to(gpu):
    report = api.fit("70b", gpu=gpu, engine="llama.cpp")
    (place,) = report.placements
    assert place.unified and place.host_bytes == 0
    assert 90 * GIB < place.free_bytes < 120 * GIB
    assert set(changes(report)) == {("dtype",)}


@pytest.mark.parametrize(
    ("own", "shared", "system_free", "free"),
    [(512, 65536, 100, 64), (512, 65536, 20, 20), (98304, 16384, 20, 96)],
)
def test_an_apu_has_the_larger_of_its_two_memories(own, shared, system_free, free):
    gpu = Gpu("amd", arch="gfx1151", integrated=True, memory_mib=own, shared_memory_mib=shared, used_mib=0)
    (device,) = machine_pool(Snapshot("query", gpus=(gpu,)), load_catalog(), system_free * GIB)
    assert device.free == free * GIB


@pytest.mark.parametrize(
    ("gpu", "engine", "dtype", "severities"),
    [
        ("t4", "vllm", "bf16", ["error"]),
        ("t4", "vllm", "mxfp4", ["error"]),
        ("t4", "transformers", "bf16", ["warning"]),
        ("t4", "llama.cpp", "bf16", []),
        ("rtx3090", "vllm", "fp8", ["note"]),
        ("rtx4090", "vllm", "fp8", []),
    ],
)
def test_a_format_that_the_gpu_lacks(gpu, engine, dtype, severities):
    report = api.fit("1b", gpu=gpu, engine=engine, dtype=dtype)
    assert [each.severity for each in report.findings if each.id == "gpu.lacks-feature"] == severities


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--context 0", "--context"),
        ("--batch 0", "--batch"),
        ("--memory lots", "--memory"),
        ("--engine tgi", "--engine takes"),
        ("--dtype q4_k_n", "did you mean"),
        ("--engine vllm --dtype q4_0", "does not run"),
        ("--engine vllm --cache-type q8_0", "fp8"),
        ("--train lora --engine vllm", "--train"),
        ("--gpu mi300x --pool", "cannot be pooled"),
        (f"--from {HEALTHY}", "--from"),
    ],
)
def test_flags_that_cannot_be_met(flags, words):
    assert words in refusal("fit", "8b", "--gpu", "rtx4090", *flags.split())


@pytest.mark.parametrize(
    ("name", "gpus"),
    [
        ("7900xtx", ("Radeon RX 7900 XTX",)),
        ("9070 XT", ("Radeon RX 9070 XT",)),
        ("2x 7900 xtx", ("Radeon RX 7900 XTX",) * 2),
        ("2xt4", ("Tesla T4",) * 2),
        ("mi300x8", ("Instinct MI300X",) * 8),
        ("MI300X 4", ("Instinct MI300X",) * 4),
        ("mi300xx8", ("Instinct MI300X",) * 8),
        ("mi210x2", ("Instinct MI210",) * 2),
        ("mi250x4", ("Instinct MI250",) * 4),
    ],
)
def test_an_x_is_part_of_a_name_or_a_count(name, gpus):
    assert api.fit("8b", gpu=name).placements[0].gpus == gpus


def test_an_x_that_could_be_either_gets_both_names():
    with pytest.raises(InputError, match=r"7900 XTX .*7900 XT "):
        api.fit("8b", gpu="7900xtx2")


@pytest.mark.parametrize(("gpu", "free", "share"), [("h100", "20GB", "0.25"), ("4060ti", "12GB", "0.76")])
def test_vllms_share_of_a_busy_gpu_asks_for_no_more_than_is_free(gpu, free, share):
    flags = api.fit("8b", gpu=gpu, memory=free, engine="vllm").placements[0].flags
    assert flags.endswith(f"--gpu-memory-utilization {share}")


@pytest.mark.parametrize(
    ("gpu", "train", "flags"),
    [
        ("h100", "lora", ('dtype="bfloat16"', "bf16=True")),
        ("h100", "full", ('dtype="float32"', "bf16=True")),
        ("t4", "qlora", ("load_in_4bit=True", "fp16=True")),
    ],
)
def test_training_is_told_the_precision_that_was_sized(gpu, train, flags):
    given = api.fit("1b", gpu=gpu, train=train).placements[0].flags
    assert all(flag in given for flag in flags), given


def test_the_allocators_slack_follows_the_type_of_the_cache(llama):
    narrow, wide = (api.fit(llama, gpu="h200", cache_type=each).placements[0] for each in ("bf16", "f32"))
    assert wide.cache_bytes == 2 * narrow.cache_bytes
    assert wide.working_bytes.low == narrow.working_bytes.low
    assert wide.working_bytes.high > narrow.working_bytes.high
