"""The sampler slows down where its rounds are costly, and a trace's header has only its shortest period."""

import pytest

from support.analysis import report, summarize
from support.machine import MS, US, at, machine_run


def slowly_sampled(folder, period_ms, steps, **code_us):
    """Each step's host code runs while the GPU idles. A keyword is a function, with its time."""

    def extra(machine, _):
        machine.process.sample_period_ns = period_ms * MS
        machine.synchronize()
        for line, (function, duration_us) in enumerate(code_us.items(), 20):
            machine.host(duration_us * US, at(function, line))

    return machine_run(folder, extra, True, steps)


def test_gaps_shorter_than_the_real_period_get_their_code(tmp_path):
    charge = report(slowly_sampled(tmp_path, 20, 100, prepare=12_000))["charges"][0]
    assert (charge["line"]["function"], charge["ns"]) == ("prepare", pytest.approx(12 * MS, rel=0.03))


@pytest.mark.parametrize("stored", [False, True])
def test_code_that_samples_can_miss_has_no_share_of_the_steps(tmp_path, stored):
    run = slowly_sampled(tmp_path / "trace", 20, 30, prepare=12_000, collate=12_000)
    charges = report(summarize(tmp_path / "run.tps", run) if stored else run)["charges"]
    shares = {row["line"]["function"]: row["step_share"] for row in charges[:2]}
    assert shares == {"prepare": None, "collate": None}
