"""Which steps at the start are warm-up, and which only look like it."""

import pytest

from support.analysis import report
from support.machine import MS, US, Machine, at
from support.traces import Trace


def marked_run(folder, durations_ms, loads=(), compiles=()):
    """Steps of those lengths. In some, a library loads a kernel, or Triton compiles one."""
    with Trace(folder).process() as process:
        kernel = process.kernel("work", lazy=True)
        process.wait(MS)
        for number, duration_ms in enumerate(durations_ms):
            end_ns = process.now_ns + duration_ms * MS
            process.step_mark("call", process.now_ns, duration_ms * MS, key="block")
            process.launch(kernel, 100 * US)
            if number in loads:
                process.kernel(f"gemm{number}", lazy=True)
            if number in compiles:
                process.triton_kernel(f"fused{number}")
            process.now_ns = end_ns
    return report(folder)["steps"]


def test_kernels_that_a_library_loads_for_new_shapes_cost_no_steps(tmp_path):
    steps = marked_run(tmp_path, [80, *[70] * 13, *[60] * 18], loads=range(14))
    assert (steps["warm_up"], steps["count"]) == (1, 31)


def test_a_load_that_makes_an_early_step_slow_is_warm_up(tmp_path):
    """A server's first batch of two requests comes a few steps after its first of one."""
    assert marked_run(tmp_path, [200, 3, 20, 3, 3, 25, *[3] * 50], loads=(0, 2, 5))["warm_up"] == 6


def test_an_early_stall_that_loads_nothing_is_timed(tmp_path):
    assert marked_run(tmp_path, [200, 3, 20, *[3] * 50], loads=[0])["warm_up"] == 1


@pytest.mark.parametrize(("number", "warm_up"), [(3, 4), (10, 1)], ids=["soon", "later"])
def test_compiling_that_soon_resumes_is_warm_up_even_if_it_is_quick(tmp_path, number, warm_up):
    assert marked_run(tmp_path, [100] * 40, compiles=(0, number))["warm_up"] == warm_up


def test_slow_first_steps_are_warm_up_though_a_later_one_stalls(tmp_path):
    assert marked_run(tmp_path, [40, 25, 13, 12, *[10] * 30, 500, *[10] * 5])["warm_up"] == 2


def test_a_server_that_begins_with_large_batches_has_no_warm_up(tmp_path):
    assert marked_run(tmp_path, [30, 30, 30, *[10, 10, 30] * 20])["warm_up"] == 0


def test_compiling_in_most_steps_is_what_the_program_does(tmp_path):
    assert marked_run(tmp_path, [100] * 30 + [10] * 10, compiles=range(30))["warm_up"] == 1


def test_a_slow_first_epoch_of_thousands_of_steps_is_timed(tmp_path):
    assert marked_run(tmp_path, [30] * 2000 + [10] * 6000)["warm_up"] == 1


def test_a_sample_of_very_many_steps_has_all_of_the_warm_up(tmp_path):
    durations = [MS * (100 - number) for number in range(50)] + [MS] * 300_000
    with Trace(tmp_path).process(budget=0.01) as process:
        process.launch(process.kernel("set_up", lazy=True), US)
        starts = [process.now_ns, *durations[:-1]]
        process.wait(sum(durations), "between_windows")
        marks = {"start_ns": starts, "duration_ns": durations, "kind": [0] * len(starts)}
        process.flush(step_marks=marks | dict.fromkeys(("thread", "key"), [0] * len(starts)))
    steps = report(tmp_path)["steps"]
    assert (steps["warm_up"], steps["sample"] > 0, steps["mean_ns"]) == (50, True, MS)


def test_operators_that_are_switched_just_after_a_mark_cost_no_further_step(tmp_path):
    with Trace(tmp_path).process() as process:
        machine = Machine(process)
        for number in range(30):
            start_ns = machine.now_ns
            machine.host(20 * US)
            if number in (10, 11):
                process.sample_operators(number == 10)
            machine.forward(at("step", 30))
            machine.synchronize()
            process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block")
    steps = report(tmp_path)["steps"]
    assert steps["count"] == steps["steady"] - 1
