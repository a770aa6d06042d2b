import pytest

from gpudoctor.snapshot import Link
from gpudoctor.verify import links
from gpudoctor.verify.worker import copies
from tests.verify.machines import gpu


@pytest.mark.parametrize(
    ("link", "measured", "limit"),
    [
        (Link(), 25, 31.504),
        (Link(slot_gen=3, slot_width=4), 3.2, 3.94),  # a chipset's uplink
        (Link(slot_gen=1, slot_width=1), 25, 31.504),  # a bridge whose figures are nominal
        (Link(external=True), 2.8, None),
    ],
)
def test_the_limit_is_the_slowest_real_hop(link, measured, limit):
    assert links.limit((4, 16), measured, gpu(link=link)) == limit


@pytest.mark.parametrize(
    ("reading", "real"), [((4, 16), True), ((4, 1), False), ((0, 0), False), ((4, 63), False)]
)
def test_a_link_that_cannot_have_carried_the_copies_is_not_believed(reading, real):
    assert links.carried(reading, 25.0) is real


class SlowToWake:
    """A clock, and a GPU that copies 1 GB in a second until it wakes and then in a hundredth."""

    def __init__(self, wakes_at):
        self.now, self.wakes_at = 0.0, wakes_at

    def copy(self):
        self.now += 0.001 if self.now >= self.wakes_at else 0.1
        return 10**8

    def wait(self):
        pass


@pytest.mark.parametrize(("wakes_at", "rate", "ends_by"), [(0, 100, 0.2), (1, 100, 1.2), (99, 1, 2.3)])
def test_an_idle_gpu_gets_time_to_wake_but_not_for_ever(monkeypatch, wakes_at, rate, ends_by):
    device = SlowToWake(wakes_at)
    monkeypatch.setattr(copies.time, "perf_counter", lambda: device.now)
    assert copies._best_rate(device, device.copy, 0.1, lambda best: best > 50) == pytest.approx(rate)
    assert device.now < ends_by
