"""Where a step's time goes, and the causes of idle time."""

import pytest

from support.analysis import report, summarize
from support.command import tpagent
from support.machine import MS, TORCH, US, at, machine_run
from support.traces import Trace

ENTRIES = ["compute_ns", "communication_ns", "copy_ns", "idle_ns"]


def record(folder, extra, *, steps=30, host=True, **header):
    """The report of a machine_run, whose ledger must add up."""
    result = report(machine_run(folder, extra, host, steps, marked=host, **header))
    ledger = result["steps"]
    if ledger["idle_ns"] is not None:
        assert sum(ledger[entry] for entry in ENTRIES) == pytest.approx(ledger["mean_ns"])
        assert sum(ledger["idle_by_cause"].values()) == pytest.approx(ledger["idle_ns"])
    return result


def top(result, rank=0):
    charge = result["charges"][rank]
    return charge["cause"], charge["line"] and charge["line"]["function"], round(charge["ns"] / MS)


def test_overlapping_work_counts_once_and_compute_comes_first(tmp_path):
    def extra(machine, _):
        machine.synchronize()
        machine.launch("gemm", 2 * MS, at("step", 50))
        machine.launch("ncclDevKernel_AllReduce", 5 * MS, at("reduce", 51), stream=2)
        machine.copy("host_to_device", 1000, 9 * MS, at("prefetch", 52), "pinned", stream=3)
        machine.synchronize()

    result = record(tmp_path, extra)
    assert [round(result["steps"][entry] / MS) for entry in ENTRIES] == [17, 3, 4, 0]
    assert [top(result), top(result, 1)] == [("copy", "prefetch", 4), ("communication", "reduce", 3)]
    assert (result["charges"][0]["detail"], result["charges"][0]["bytes"]) == (
        "pinned copies to the GPU",
        pytest.approx(1000),
    )


@pytest.mark.parametrize(
    ("state", "cause"),
    [("running", "host_code"), ("outside_gil", "host_code"), ("collecting_garbage", "garbage_collection")],
)
def test_samples_name_the_code_that_the_gpu_waits_for(tmp_path, state, cause):
    def extra(machine, _):
        machine.host(10 * MS, at("hidden_by_the_queue", 19))
        machine.host(55 * MS, at("load", 20, (f"{TORCH}/utils/data/dataloader.py", 7, "fetch", "")), state)

    result = record(tmp_path, extra)
    assert top(result) == (cause, "load", 50)
    assert not result["charges"][0]["inferred"]


def test_waiting_for_the_gil_names_its_holder(tmp_path):
    holder = [("/app/metrics.py", 5, "publish", "")]
    result = record(
        tmp_path, lambda machine, _: machine.host(35 * MS, at("step", 29), "waiting_for_gil", holder=holder)
    )
    assert (result["charges"][0]["cause"], result["charges"][0]["other_line"]["function"]) == (
        "gil",
        "publish",
    )


def test_another_threads_samples_and_waits_are_no_cause(tmp_path):
    def extra(machine, _):
        machine.process.timed_call(
            "cuEventSynchronize", machine.now_ns, 30 * MS, stack=at("watch", 70), thread=9
        )
        for offset in range(0, 35, 5):
            machine.process.sample(machine.now_ns + offset * MS, at("watch", 70), thread=9)
        machine.host(35 * MS, at("load", 20))

    assert top(record(tmp_path, extra)) == ("host_code", "load", 20)


@pytest.mark.parametrize("host", [True, False])
def test_idle_time_after_a_wait_belongs_to_its_line_however_short_each_gap(tmp_path, host):
    def extra(machine, _):
        for _ in range(50):
            machine.launch("norm", 10 * US, at("log", 25))
            machine.fetch(at("log", 25) if host else None)
            machine.host(90 * US)

    result = record(tmp_path, extra, host=host)
    assert top(result) == ("wait", "log", 5)
    assert result["charges"][0]["inferred"] != host


@pytest.mark.parametrize(("memory", "cause"), [("pageable", "wait"), ("pinned", "host_code")])
def test_a_slow_asynchronous_copy_drains_the_queue_only_if_it_is_pageable(tmp_path, memory, cause):
    def extra(machine, _):
        machine.synchronize()
        machine.process.timed_call("cuMemcpyAsync", machine.now_ns, 60 * US, stack=at("fetch", 25))
        machine.copy("device_to_host", 1000, 50 * US, at("fetch", 25), memory)
        machine.host(900 * US, at("prepare", 26))

    assert record(tmp_path, extra)["charges"][0]["cause"] == cause


def test_the_idle_view_cuts_no_function_out_of_a_cause(tmp_path):
    code = at("tokenize_and_pad_the_next_batch_of_documents", 20)

    def extra(machine, _):
        machine.fetch(at("log_the_loss_of_the_previous_step", 25))
        machine.host(10 * MS, code)

    record(tmp_path, extra)
    table = tpagent("report", tmp_path, "--by", "idle").stdout.partition("Idle time")[2]
    assert f"then host code in {code[-1][2]} (train.py:20)" in " ".join(table.split())


def test_a_wait_answers_for_as_much_host_code_as_the_queue_would_have_hidden(tmp_path):
    def extra(machine, _):
        machine.fetch(at("log", 25))
        machine.host(40 * MS, at("load", 20))

    result = record(tmp_path, extra)
    assert [top(result), top(result, 1)] == [("host_code", "load", 25), ("wait", "log", 15)]
    assert [charge["other_line"]["function"] for charge in result["charges"][:2]] == ["log", "load"]


def test_gaps_shorter_than_the_sampling_period_still_get_their_code(tmp_path):
    def extra(machine, _):
        machine.synchronize()
        for _ in range(10):
            machine.host(1100 * US, at("prepare", 21))
            machine.launch("small", 5 * US, at("step", 50))

    assert top(record(tmp_path, extra)) == ("host_code", "prepare", 11)


def test_many_short_gaps_are_the_launch_rate(tmp_path):
    def extra(machine, _):
        machine.synchronize()
        for _ in range(200):
            machine.host(20 * US)
            machine.launch("small", 5 * US, at("loop", 50))

    assert top(record(tmp_path, extra, steps=8)) == ("launch_rate", "loop", 4)
    assert (
        "more slowly than the GPU runs them, most in loop (train.py:50)" in tpagent("report", tmp_path).stdout
    )


def test_the_allocator(tmp_path):
    def extra(machine, _):
        machine.synchronize(at("release", 26), "cuMemFree")
        machine.call("cuMemAlloc", 8 * MS, at("grow", 27))

    result = record(tmp_path, extra)
    assert (*top(result), result["charges"][0]["detail"]) == ("allocator", "grow", 8, "cuMemAlloc")
    calls = [(call["detail"], round(call["ns"] / MS), round(call["count"])) for call in result["host_calls"]]
    assert calls == [("cuMemFree", 15, 1), ("cuMemAlloc", 8, 1)]


@pytest.mark.parametrize("host", [True, False])
def test_a_library_that_compiles_in_every_step(tmp_path, host):
    def extra(machine, step):
        machine.synchronize()
        machine.host(30 * MS, at("attend", 50) if host else None, "outside_gil")
        process = machine.process
        native = process.stack_id(
            [("ExecutionPlan", "/lib/libcudnn.so.9", 8)], ("function", "file", "offset")
        )
        machine.kernels["plan"] = process.kernel(
            "plan", hash=str(step), python_stack=at("attend", 50), native_stack=native
        )
        machine.host(10 * US)
        machine.launch("plan", 10 * US, at("attend", 50))

    result = record(tmp_path, extra, host=host)
    assert top(result) == ("loading", "attend", 30)
    assert (
        "cuDNN building a plan, in attend (train.py:50)" in tpagent("report", tmp_path).stdout.splitlines()[5]
    )


def test_capturing_again_is_a_cost(tmp_path):
    def extra(machine, step):
        machine.synchronize()
        machine.capture(step + 1, [US] * 51, at("capture", 10))

    result = record(tmp_path, extra, steps=8)
    assert (*top(result), result["charges"][0]["detail"]) == (
        "loading",
        "capture",
        5,
        "capturing a CUDA graph",
    )


def test_without_samples_a_gap_has_the_launches_around_it(tmp_path):
    result = record(tmp_path, lambda machine, _: machine.host(35 * MS), host=False)
    charge = result["charges"][0]
    assert (*top(result), charge["inferred"]) == ("host_code", "forward", 20, True)
    assert (charge["other_line"]["line"], charge["line"]["line"]) == (40, 10)


def test_a_gap_within_one_line_names_it_once(tmp_path):
    def extra(machine, _):
        machine.launch("pick", US, at("generate", 60))
        machine.host(35 * MS)
        machine.launch("append", US, at("generate", 60))

    text = record(tmp_path, extra, host=False)["charges"][0]["text"]
    assert text == "host code between two launches in generate (train.py:60), from main (train.py:90)"


def test_the_slowest_steps_say_what_they_did_differently(tmp_path):
    def extra(machine, step):
        if step == 9:
            machine.host(115 * MS, at("save", 80))
        if step == 19:
            machine.launch("histogram", 40 * MS, at("inspect", 81))
        machine.synchronize()

    record(tmp_path, extra)
    rows = report(tmp_path, "--by", "step")["rows"]
    slow = [
        (row["step"], round(row["duration_ns"] / MS), row["excesses"][0]["line"]["function"])
        for row in rows[:2]
    ]
    assert slow == [(10, 115, "save"), (20, 55, "inspect")]
    assert (
        "+40.0 ms  kernels launched in inspect (train.py:81)"
        in tpagent("report", tmp_path, "--by", "step").stdout
    )


def test_segments_and_summaries_change_nothing(tmp_path):
    def extra(machine, step, rotates):
        machine.fetch(at("log", 25))
        machine.host(10 * MS, at("load", 20))
        if rotates and step % 4 == 0:
            machine.process.rotate()
        machine.host(20 * MS, at("load", 20))

    whole = record(tmp_path / "whole", lambda *arguments: extra(*arguments, False))
    rotated = record(tmp_path / "rotated", lambda *arguments: extra(*arguments, True))
    for key in ("steps", "charges", "host_calls"):
        assert whole[key] == rotated[key]
    summary = summarize(tmp_path / "summary.tps", tmp_path / "rotated")
    for view in ("step", "idle"):
        assert (
            tpagent("report", summary, "--by", view).stdout
            == tpagent("report", tmp_path / "rotated", "--by", view).stdout
        )


def test_a_summary_stays_small_however_many_lines_cause_idle_time(tmp_path):
    def extra(machine, step):
        machine.synchronize()
        for part in range(100):
            machine.host(5 * MS, at(f"stage_{step}_{part}", 100 * step + part + 1))

    result = record(tmp_path / "trace", extra, steps=50)
    assert summarize(tmp_path / "summary.tps", tmp_path / "trace").stat().st_size < 10_000
    assert result["steps"]["idle_by_cause"]["host_code"] == pytest.approx(500 * MS, rel=0.01)


def test_a_recordings_kernel_filter_invents_no_idle_time(tmp_path):
    result = record(tmp_path, lambda machine, _: machine.host(35 * MS), kernel_globs=["a*"])
    assert result["steps"]["p50_ns"] == pytest.approx(35 * MS, rel=0.01)
    assert (result["idle_ns"], result["steps"]["idle_ns"], result["gaps"], result["charges"]) == (
        None,
        None,
        [],
        [],
    )
    assert {row["idle_ns"] for row in report(tmp_path, "--by", "process")["rows"]} == {None}


def test_no_gap_precedes_the_first_kernel(tmp_path):
    with Trace(tmp_path).process() as process:
        process.transfer("memset", 8)
        process.wait(7000 * MS)
        for name in "ab":
            process.launch(process.kernel(name), gap_ns=MS)
    assert [(gap["start_ns"], gap["next_kernel"]) for gap in report(tmp_path)["gaps"]] == [(1000, "b")]


def test_ranges_have_their_wall_time(tmp_path):
    def extra(machine, _):
        machine.process.span("load", machine.now_ns, 20 * MS)
        machine.host(20 * MS)
        machine.process.span("log", machine.now_ns, 3 * MS)
        machine.launch("norm", MS, at("log", 25), nvtx="log")

    record(tmp_path, extra)
    rows = {row["range"]: row for row in report(tmp_path, "--by", "nvtx")["rows"]}
    assert (rows["log"]["total_ns"], rows["log"]["wall"]["total_ns"]) == (30 * MS, 90 * MS)
    assert (rows["load"]["count"], rows["load"]["wall"]["count"], rows["load"]["wall"]["p50_ns"]) == (
        0,
        30,
        20 * MS,
    )
    assert rows[None]["wall"] is None
    assert "Wall time" in tpagent("report", tmp_path, "--by", "nvtx").stdout


def test_a_wait_counts_a_step_once_whatever_code_follows_it(tmp_path):
    def extra(machine, step):
        for line in (51, 52, 53) * (step % 4 == 0):
            machine.fetch(at("log", 50))
            machine.host(6 * MS, at(f"format{line}", line))
            machine.launch("norm", 10 * US, at("log", 49))

    text = " ".join(tpagent("report", machine_run(tmp_path, extra, True, steps=41)).stdout.split())
    assert "39 steps after" in text
    assert f"from main (train.py:90), in {9 / 39:.1%} of the steps" in text
