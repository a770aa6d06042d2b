"""Real workers, driving a fake CUDA driver or HIP runtime."""

import pytest
from msgspec.structs import replace

from gpudoctor.errors import InputError
from gpudoctor.snapshot import Link
from gpudoctor.snapshot.gpu import Process
from gpudoctor.verify import driver_plans
from gpudoctor.verify.run import verify
from tests.verify.machines import eventually, gpu, hanging, is_gone, machine, outcomes, report_of

KERNELS = ("context", "kernel", "fp16", "bf16", "tf32", "fp8", "clusters", "tma")
COPIES = ("host-to-device", "device-to-host", "memory")


@pytest.fixture
def run(monkeypatch):
    """Runs the driver's part with only the named trials of each GPU, as the copies are slow to fake."""

    whole = driver_plans.gpu_plan

    def run(snapshot, names, **options):
        def shorter(*arguments):
            plan = whole(*arguments)
            return replace(plan, steps=tuple(step for step in plan.steps if step.name in names))

        monkeypatch.setattr(driver_plans, "gpu_plan", shorter)
        return verify(snapshot, parts=["driver"], **options)

    return run


def finding(snapshot, id):
    (found,) = [each for each in report_of(snapshot).findings if each.id == id]
    return found


def test_a_healthy_gpu_passes_everything_within_256_mib(fake):
    log = fake()
    found = outcomes(verify(machine(), parts=["driver"]))
    assert found == dict.fromkeys(["start", *(f"{name}@0" for name in KERNELS + COPIES)], "passed")
    assert 200 << 20 < int(log.read_text().split()[-1]) <= 256 << 20


def test_amd_gpus_pass_through_hip(fake, run):
    fake(gpus="942,1100")
    found = outcomes(run(machine(gpu(vendor="amd")), (*KERNELS, "host-to-device")))
    names = [
        f"{name}@{index}" for index in (0, 1) for name in ("context", "kernel", "fp16", "bf16", COPIES[0])
    ]
    assert found == dict.fromkeys(["start", *names], "passed") | {"peer@0": "skipped"}


def test_an_old_driver_skips_the_kernel_that_it_cannot_load(fake, run):
    fake(gpus="89", cuda=12020)
    trials = run(machine(), KERNELS).trials
    assert [trial.outcome for trial in trials] == ["passed"] * 6 + ["skipped"]
    assert (trials[-1].name, trials[-1].detail) == ("fp8", "it needs a driver for CUDA 12.4")


def test_a_wrong_feature_is_caught_and_the_later_trials_still_run(fake, run):
    fake(fault="wrong tf32")
    snapshot = run(machine(), KERNELS)
    assert [name for name, outcome in outcomes(snapshot).items() if outcome != "passed"] == ["tf32@0"]
    assert "tma@0" in outcomes(snapshot)
    assert "tf32 on GPU 0: word 5 of 128 is" in finding(snapshot, "verify.wrong-result").evidence[0]


@pytest.mark.parametrize(("call", "name"), list(zip(("HtoD", "DtoH", "DtoD"), COPIES, strict=True)))
def test_one_flipped_byte_in_a_copy_is_caught(fake, run, call, name):
    fake(fault=f"wrong {call}")
    assert outcomes(run(machine(), [name]))[f"{name}@0"] == "wrong"


@pytest.mark.parametrize(("fault", "outcome"), [("", "passed"), ("wrong Peer", "wrong")])
def test_peers_copy_where_they_have_access(fake, run, fault, outcome):
    fake(gpus="80,80,61", fault=fault)
    peers = [(each.device.index, each.peer, each.outcome) for each in run(machine(), []).trials[1:]]
    assert peers == [(0, 1, outcome), (0, 2, "skipped"), (1, 2, "skipped")]


@pytest.mark.parametrize(
    ("fault", "detail"),
    [("46 context 0", "cuCtxSetCurrent failed: fake error (error 46)"), ("crash context 0", "crashed (Segm")],
)
def test_a_broken_gpu_is_left_out_and_the_other_is_still_tried(fake, run, fault, detail):
    fake(gpus="61,61", fault=fault)
    snapshot = run(machine(gpu(0), gpu(1)), KERNELS)
    assert outcomes(snapshot) == {
        "start": "passed", "context@0": "failed", "context@1": "passed", "kernel@1": "passed",
    }  # fmt: skip
    assert detail in finding(snapshot, "verify.gpu-failed").evidence[0]


def test_a_hang_times_out_once_and_leaves_no_child(fake, run):
    log = fake(fault="hang context")
    snapshot = run(machine(), KERNELS, timeout=3)
    assert outcomes(snapshot) == {"start": "passed", "context@0": "timeout"}
    (pid,) = hanging(log)
    assert eventually(lambda: is_gone(pid))


def test_a_driver_that_does_not_start_ends_it(fake):
    fake(fault="100 init")
    snapshot = verify(machine())
    assert [(trial.outcome, trial.detail) for trial in snapshot.trials] == [
        ("failed", "cuInit failed: fake error (error 100)")
    ]
    assert report_of(snapshot).status == "error"


def test_full_memory_skips_the_copies(fake, run):
    fake(fault="2 alloc")
    assert outcomes(run(machine(), ["kernel", "memory"])) == {
        "start": "passed", "kernel@0": "passed", "memory@0": "skipped",
    }  # fmt: skip


def test_the_link_under_load_replaces_the_idle_reading(fake, run):
    fake(link="4 16", rate=5)
    idle = gpu(busy=False, link=Link(gen=1, width=16, max_gen=4, max_width=16))
    snapshot = run(machine(idle), ["host-to-device"])
    assert snapshot.gpus == (replace(idle, busy=True, link=replace(idle.link, gen=4)),)
    measured = snapshot.trials[1].bandwidth
    assert (measured.link, measured.limit_gb_per_s) == ("Gen4 x16", 31.5)
    assert finding(snapshot, "verify.slow-copies").severity == "warning"


def test_a_gpu_in_use_gets_no_verdict_on_its_bandwidth(fake, run):
    fake(link="4 16", rate=5)
    snapshot = run(machine(gpu(processes=(Process(7),))), ["host-to-device"])
    assert snapshot.trials[1].bandwidth.shared
    assert "verify.slow-copies" not in [each.id for each in report_of(snapshot).findings]


def test_an_integrated_gpu_is_tried_only_alone_or_by_request(fake, run):
    fake(gpus="1036,1100")
    both = machine(gpu(0, "amd", integrated=True), gpu(1, "amd"))
    assert list(outcomes(run(both, ["context"]))) == ["start", "context@1"]
    assert list(outcomes(run(both, ["context", "host-to-device"], indices=[0]))) == ["start", "context@0"]


def test_an_unknown_device_is_bad_input(fake):
    with pytest.raises(InputError, match=r"--device 3 is not among the visible GPUs: 0 \(Fake"):
        verify(machine(), indices=[0, 3])


@pytest.mark.parametrize(("others", "outcome"), [((), "failed"), ((gpu(),), "skipped")])
def test_a_missing_hip_fails_only_if_nothing_else_runs(fake, run, monkeypatch, others, outcome):
    libraries = {"nvidia": ["libcuda.so.1"], "amd": []}
    monkeypatch.setattr(driver_plans, "libraries", lambda vendor, snapshot: libraries[vendor])
    trials = run(machine(gpu(1, "amd"), *others), []).trials
    assert (trials[-1].vendor, trials[-1].outcome) == ("amd", outcome)
