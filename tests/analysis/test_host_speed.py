"""diff tells a slower host, and other processes, from a slower commit."""

import pytest

from support.machine import US, Machine, at
from support.paced import PAUSES_US, Loop
from support.traces import Trace


def launch_bound(**changes):
    """Of its 5.7 ms, 4.6 are the host's."""
    return Loop(**{"gpu_ms": 1, "pauses_us": PAUSES_US} | changes)


@pytest.mark.parametrize("timed_waits", [True, False])
def test_a_host_that_is_slower_at_everything_is_the_machine(judge, timed_waits):
    change = judge(launch_bound(timed_waits=timed_waits), launch_bound(host=1.2, timed_waits=timed_waits), 0)
    assert change["host_factor"] == pytest.approx(1.2, abs=0.02)
    assert change["relative"] == pytest.approx(0, abs=0.015)
    assert judge.result["step"]["relative"] > 0.15 and judge.result["step"]["excuse"] == "host_noise"
    assert "The machine, and not the commit, makes +1" in judge.text


@pytest.mark.parametrize("host", [0.8, 1.2])
@pytest.mark.parametrize("mistake", [{"gpu_ms": 2}, {"host_ms": 1}], ids=["kernel", "code"])
def test_no_host_hides_a_slower_commit(judge, host, mistake):
    change = judge(launch_bound(), launch_bound(host=host, **mistake), 3)
    assert change["low"] < 1 / (1.1 + 4.6 * min(host, 1)) < change["high"]


def test_a_slower_host_is_no_excuse_where_the_gpu_never_waits_for_it(judge):
    change = judge(Loop(pauses_us=(10,) * 16), Loop(pauses_us=(10,) * 16, host=2, gpu_ms=11), 3)
    assert change["host_factor"] > 1.5 and change["relative"] == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(
    "slower",
    [lambda us: us + 100, lambda us: us * (1.6 if us > 100 else 1), lambda us: us * (1.6 if us > 500 else 1)],
    ids=["a hook for each launch", "half of the code", "a quarter of the code"],
)
def test_code_that_got_slower_unevenly_is_the_commit(judge, slower):
    change = judge(launch_bound(), launch_bound(pauses_us=tuple(map(slower, PAUSES_US))), 3)
    assert change["host_factor"] == 1
    assert change["relative"] == pytest.approx(judge.result["step"]["relative"])


def test_a_launch_call_that_the_gpu_waits_for_is_the_hosts_time(judge):
    def run(host):
        return launch_bound(pauses_us=(50,) * 16, host=host, waiting_ms=0.6 * host)

    assert judge(run(1), run(1.4), 0)["relative"] == pytest.approx(0, abs=0.02)


def test_a_host_need_not_slow_all_code_to_the_same_percent(judge):
    uneven = tuple(us * (1.3 if us < 100 else 1.2) for us in PAUSES_US)
    assert judge(launch_bound(), launch_bound(pauses_us=uneven), 0)["host_factor"] > 1.15


def test_one_odd_pause_does_not_hide_a_slower_host(judge):
    odd = (8, *PAUSES_US[1:])
    assert judge(launch_bound(), launch_bound(pauses_us=odd, host=1.2), 0)["host_factor"] > 1.15


@pytest.mark.parametrize(("places", "status"), [(4, 4), (12, 0)])
def test_a_few_pauses_cannot_show_that_it_was_the_host(judge, places, status):
    pauses_us = (400,) * places
    change = judge(launch_bound(pauses_us=pauses_us), launch_bound(pauses_us=pauses_us, host=1.3), status)
    assert change["to_settle"] == ({"doubt": "host", "steps": None, "runs": None} if status else None)


def test_a_host_that_changes_its_speed_within_a_run_widens_no_interval(judge):
    judge(launch_bound(), launch_bound(gpu_ms=1.8, host=lambda step: 0.8 + 0.4 * step / 60), 3)


@pytest.mark.parametrize(("before", "status"), [("0", 3), ("1", 0)])
def test_launches_that_began_to_block_are_no_slower_host(judge, tmp_path, before, status):
    runs = [
        launch_bound(host=host).write(tmp_path / name, environment={"CUDA_LAUNCH_BLOCKING": blocking})
        for name, host, blocking in (("a", 1, before), ("b", 1.2, "1"))
    ]
    assert judge(*runs, status)["host_factor"] == pytest.approx(1 if status else 1.2, abs=0.02)


def test_a_blocking_launchs_kernel_is_no_host_time(judge, tmp_path):
    def run(name, kernel_us):
        machine = Machine(Trace(tmp_path / name).process(environment={"CUDA_LAUNCH_BLOCKING": "1"}))
        for _ in range(40):
            start_ns = machine.now_ns
            for place in range(16):
                machine.host(100 * US)
                machine.launch(f"layer{place}", kernel_us * US, at("forward", 30))
                machine.synchronize()
            machine.process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block", name="train")
        machine.process.close()
        return tmp_path / name

    assert judge(run("a", 50), run("b", 80), 3)["host_factor"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("others", "status"), [(0, 3), (1, 4)])
def test_launches_that_wait_for_a_shared_gpu_are_inconclusive(judge, others, status):
    judge(Loop(), Loop(waiting_ms=3, others=others), status)
    assert ("Other processes on the GPU may make +" in judge.text) == bool(others)


def test_a_shared_gpu_is_no_excuse_for_slower_kernels(judge):
    judge(Loop(), Loop(gpu_ms=13, waiting_ms=0.3, others=1), 3)


@pytest.mark.parametrize(
    ("places", "state", "status"), [(16, "running", 4), (1, "running", 3), (16, "collecting_garbage", 3)]
)
def test_a_host_that_is_held_up_all_over_its_code_may_be_shared(judge, places, state, status):
    held_up = {"interrupted_ms": 10, "interrupted_places": places, "interrupted_state": state}
    judge(Loop(gpu_ms=30, pauses_us=PAUSES_US), Loop(gpu_ms=30, pauses_us=PAUSES_US, **held_up), status)
    assert ("Other processes on the host may make +" in judge.text) == (status == 4)
