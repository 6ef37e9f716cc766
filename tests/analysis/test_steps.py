"""How steps and their warm-up are found."""

import contextlib
import csv
import itertools
import random

import pytest

from support.analysis import report, summarize
from support.command import tpagent
from support.large_traces import write_large
from support.machine import MS, US, Machine, at
from support.traces import Trace


@pytest.fixture
def program(tmp_path):
    @contextlib.contextmanager
    def start(**header):
        with Trace(tmp_path).process(**header) as process:
            machine = Machine(process)
            yield machine
            machine.finish()

    return start


def check(folder, *options, p50_ms, source, count):
    steps = report(folder, *options)["steps"]
    assert steps is not None
    assert (steps["p50_ns"], steps["source"]) == (pytest.approx(p50_ms * MS, rel=0.02), source)
    assert count - 4 <= steps["count"] <= count
    return steps


def kinds_of(steps):
    return {kind["name"]: (kind["steady"], kind["p50_ns"]) for kind in steps["kinds"]}


def native(function):
    return {"native": [("main", "/app/solver", 16), (function, "/app/solver", 32)], "args": b"grid"}


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("parts", [1, 4, 16, 64])
def test_accumulated_gradients_make_one_step(program, tmp_path, marked, parts):
    with program() as machine:
        for _ in range(10):
            for _ in range(parts):
                machine.forward(at("step", 30))
                machine.backward()
            machine.optimize(marked)
    check(tmp_path, p50_ms=13 * parts + 2, source="optimizer", count=10)


@pytest.mark.parametrize("parts", [1, 4])
def test_a_handwritten_update_ends_the_step_too(program, tmp_path, parts):
    with program() as machine:
        for _ in range(20):
            for _ in range(parts):
                machine.forward(at("step", 30))
                machine.backward()
            for _ in range(10):
                machine.launch("subtract", 200 * US, at("step", 41))
    check(tmp_path, p50_ms=13 * parts + 2, source="launches", count=20)


@pytest.mark.parametrize("update", ["marked", "optimizer", "handwritten"])
@pytest.mark.parametrize("batches", [4, 30])
def test_evaluation_between_epochs_is_no_part_of_a_step(program, tmp_path, update, batches):
    with program() as machine:
        for _ in range(4):
            for _ in range(25):
                if update == "handwritten":
                    machine.forward(at("step", 30))
                    machine.backward()
                    machine.launch("subtract", 2 * MS, at("step", 41))
                else:
                    machine.train(update == "marked")
            for _ in range(batches):
                machine.forward(at("evaluate", 60))
    steps = report(tmp_path)["steps"]
    assert steps["p50_ns"] == pytest.approx(15 * MS, rel=0.01)
    assert steps["mean_ns"] == pytest.approx(15 * MS, rel=0.01)
    assert (steps["steady"], steps["executions"] % 1) == (100 - steps["warm_up"], 0)
    assert kinds_of(steps)["evaluate"] == (4 * batches, pytest.approx(7 * MS, rel=0.01))


@pytest.mark.parametrize("tokens", [[24], [5, 40, 17, 60, 9]])
@pytest.mark.parametrize("graphs", [0, 1, 3])
def test_a_servers_step_is_a_token(program, tmp_path, graphs, tokens):
    count = 0
    with program() as machine:
        for graph in range(1, graphs + 1):
            machine.capture(graph, [100 * US] * 14, at("capture", 10))
        for request in range(10):
            machine.forward(at("prefill", 20), duration_ns=MS, variant=f"_{request % 4}")
            for _ in range(tokens[request % len(tokens)]):
                if graphs:
                    machine.replay(1 + request % graphs, at("decode", 30))
                else:
                    machine.forward(at("decode", 30), duration_ns=100 * US)
                machine.launch("argmax", 100 * US, at("decode", 31))
                machine.fetch()
                count += 1
    steps = report(tmp_path)["steps"]
    assert steps["p50_ns"] == pytest.approx(1.51 * MS, rel=0.02)
    assert steps["source"] == ("replays" if graphs else "launches")
    assert steps["count"] + steps["interludes"] >= count - 4


def test_a_first_request_that_differs_still_has_steps(program, tmp_path):
    with program() as machine:
        for request in range(6):
            machine.launch("prompt", 10 * US, at("answer", 19))
            machine.forward(at("prefill", 20), variant=f"_{request}")
            for _ in range(24):
                machine.launch("choose", 100 * US, at("decode", 31))
                machine.launch("sort_small" if request == 0 else "sort", 100 * US, at("decode", 32))
                machine.fetch()
                machine.forward(at("decode", 30), duration_ns=100 * US)
    check(tmp_path, p50_ms=1.61, source="launches", count=150)


@pytest.mark.parametrize("pieces", [2, 5, 12])
def test_several_graphs_in_turn_make_one_step(program, tmp_path, pieces):
    with program() as machine:
        for graph in range(1, pieces + 1):
            machine.capture(graph, [MS] * 3, at("capture", 10))
        for _ in range(30):
            for graph in range(1, pieces + 1):
                machine.replay(graph, at("step", 30))
                machine.launch("attend", MS, at("step", 31))
            machine.fetch()
    check(tmp_path, p50_ms=4 * pieces, source="replays", count=30)


def test_a_graph_that_holds_the_optimizer_takes_over_from_eager_steps(program, tmp_path):
    with program() as machine:
        for _ in range(3):
            machine.train(marked=True)
        machine.capture(1, [MS] * 10, at("capture", 10))
        for _ in range(50):
            machine.replay(1, at("step", 30))
    check(tmp_path, p50_ms=10, source="replays", count=50)


def test_threads_side_by_side_each_have_their_steps(program, tmp_path):
    with program() as machine:
        for _ in range(40):
            for thread in (11, 12, 13):
                machine.forward(at("serve", 30), thread=thread, stream=thread)
            machine.synchronize()
    check(tmp_path, p50_ms=7.15, source="launches", count=120)


def test_a_thread_with_a_loop_of_its_own_does_not_set_the_step(program, tmp_path):
    dice = random.Random(1)
    with program() as machine:
        for _ in range(40):
            machine.forward(at("serve", 30))
            for _ in range(dice.randrange(5)):
                machine.launch("monitor", 5 * US, at("watch", 70), thread=9, stream=9)
            machine.fetch()
    check(tmp_path, p50_ms=7, source="launches", count=40)


@pytest.mark.parametrize("sweeps", [1, 3, 6])
def test_a_program_without_python(program, tmp_path, sweeps):
    with program() as machine:
        machine.launch("initialise", 5 * MS, **native("set_up"))
        for step in range(200):
            machine.launch("halo", MS, **native("exchange"))
            for _ in range(sweeps):
                machine.launch("relax", MS, **native("smooth"))
            machine.launch("advance", MS, **native("advance"))
            if step % 10 == 9:
                machine.launch("residual", 100 * US, **native("check"))
                machine.fetch()
    check(tmp_path, p50_ms=2 + sweeps, source="launches", count=200)


@pytest.mark.parametrize("layers", [3, 12, 64])
def test_a_compiled_function_launches_all_its_layers_from_one_line(program, tmp_path, layers):
    with program() as machine:
        for _ in range(30):
            for name in ["gather", *["gemm", "fusion"] * layers, "reduce", *["gemm_t"] * layers]:
                machine.launch(name, 100 * US, at("train", 30))
            machine.fetch()
    check(tmp_path, p50_ms=0.1 * (3 * layers + 2) + 0.01, source="launches", count=30)


def test_one_process_on_two_gpus(program, tmp_path):
    with program(gpus=2) as machine:
        for _ in range(30):
            for device in (0, 1):
                machine.forward(at("step", 30), device=device)
            machine.synchronize()
    assert check(tmp_path, p50_ms=7.08, source="launches", count=30)["gpus"] == 2


def test_without_repetition_the_ledger_is_of_the_whole_run(program, tmp_path):
    with program() as machine:
        for line in range(10):
            machine.launch(f"stage{line}", MS, at("stages", line + 1))
            machine.host(3 * MS)
    result = report(tmp_path)
    assert result["steps"] is None
    assert result["whole_run"]["compute_ns"] == result["busy_ns"] == 10 * MS
    assert result["whole_run"]["idle_ns"] == result["idle_ns"]
    assert tpagent("report", tmp_path).stdout.startswith("No steps were found. The whole run takes 28.0 ms")


@pytest.mark.parametrize("recorded", [False, True])
def test_named_ranges_are_the_steps_and_the_time_between_them_is_not(program, tmp_path, recorded):
    with program(**{"step_glob": "request *"} if recorded else {}) as machine:
        for request in range(10):
            start_ns = machine.now_ns
            for _ in range(3):
                machine.train()
            machine.process.span(f"request {request}", start_ns, machine.now_ns - start_ns)
            if recorded:
                machine.process.step_mark("range", start_ns, machine.now_ns - start_ns)
            machine.host(100 * MS)
    options = [] if recorded else ["--step", "request *"]
    assert check(tmp_path, *options, p50_ms=45, source="nvtx", count=10)["idle_ns"] < 10 * US
    assert "no NVTX range matches 'batch'" in tpagent("report", tmp_path, "--step", "batch").stdout
    summary = summarize(tmp_path.with_suffix(".tps"), tmp_path, *options)
    assert report(summary, "--step", "request *")["steps"]["source"] == "nvtx"
    assert "--step needs a trace" in tpagent("report", summary, "--step", "batch", status=1).stderr


def compile_kernel(machine, name):
    machine.host(200 * MS)
    machine.kernels[name] = machine.process.triton_kernel(name, load_stack=at("step", 50))
    machine.launch(name, MS, at("step", 50))


def test_warm_up_is_whole_steps_at_the_start_and_later_compiling_is_a_cost(program, tmp_path):
    with program() as machine:
        for step in range(40):
            machine.train()
            if step in (0, 1, 20, 30):
                compile_kernel(machine, f"shape{step}")
            machine.synchronize()
    result = report(tmp_path, "--steady")
    assert result["steps"]["warm_up"] == 2
    counts = {kernel["name"]: kernel["count"] for kernel in result["kernels"]}
    assert counts == {"embed": 38, "head": 38, "attend": 228, "project": 228, "gradient": 228, "adam": 76,
                      "shape20": 1, "shape30": 1}  # fmt: skip
    assert (result["charges"][0]["cause"], result["charges"][0]["line"]["line"]) == ("loading", 50)
    assert result["steps"] == report(tmp_path)["steps"]


def test_a_program_that_compiles_in_every_step_has_one_step_of_warm_up(program, tmp_path):
    with program() as machine:
        for step in range(20):
            machine.train()
            compile_kernel(machine, f"shape{step}")
    steps = report(tmp_path)["steps"]
    assert (steps["warm_up"], steps["count"]) == (1, 18)


def test_steps_that_were_sampled_for_operators_are_not_timed(program, tmp_path):
    with program() as machine:
        for step in range(30):
            if step in (10, 12):
                machine.process.sample_operators(step == 10)
            machine.synchronize()
            machine.host(5 * MS if step in (10, 11) else 0)
            machine.train(marked=True)
    steps = report(tmp_path)["steps"]
    assert (steps["count"], steps["p99_ns"]) == (27, pytest.approx(15 * MS, rel=0.01))
    assert "The ledger is of" not in tpagent("report", tmp_path).stdout


def test_a_step_with_a_pause_in_it_is_not_timed(program, tmp_path):
    with program() as machine:
        for step in range(30):
            machine.train()
            machine.synchronize()
            if step in (10, 20):
                machine.process.wait(1000 * MS, "paused" if step == 10 else "between_windows")
    assert report(tmp_path)["steps"]["p99_ns"] == pytest.approx(15 * MS, rel=0.01)


@pytest.mark.parametrize("window_steps", [0, 4])
def test_under_a_budget_marks_time_every_step_and_only_whole_steps_have_a_ledger(
    program, tmp_path, window_steps
):
    with program(budget=0.01) as machine:
        process = machine.process
        for _ in range(5):
            for _ in range(window_steps):
                machine.train(marked=True)
                machine.synchronize()
            machine.forward(at("step", 30))
            for step in range(20):
                process.step_mark("optimizer", machine.now_ns + 15 * MS * step + 14 * MS, 100)
            process.wait(300 * MS, "between_windows")
    steps = report(tmp_path)["steps"]
    assert steps["p50_ns"] == pytest.approx(15 * MS, rel=0.01)
    assert steps["count"] >= 5 * (20 + window_steps) - 3
    if window_steps:
        assert steps["compute_ns"] == pytest.approx(15 * MS, rel=0.01)
    else:
        assert (steps["compute_ns"], steps["idle_ns"]) == (None, None)
        assert "no recorded window held a whole step" in tpagent("report", tmp_path).stdout


def write_windows(program, *, recorded, between):
    """Five windows, each followed by steps of 15 ms that have only their marks."""
    with program(every_ns=10**9) as machine:
        for _ in range(5):
            for _ in range(recorded):
                machine.host(5 * MS)
                machine.train()
                machine.synchronize()
                machine.process.step_mark("optimizer", machine.now_ns - 100, 90)
            for step in range(1, between + 1):
                machine.process.step_mark("optimizer", machine.now_ns + 15 * MS * step - 100, 90)
            machine.process.wait(15 * MS * between, "between_windows")


def test_scheduled_windows_give_the_ledger_and_the_steps_between_them_the_time(program, tmp_path):
    write_windows(program, recorded=4, between=20)
    steps = report(tmp_path)["steps"]
    assert steps["p99_ns"] == pytest.approx(15 * MS, rel=0.01)
    assert (steps["count"], steps["count"] - steps["slowed"]) == (5 * 24 - steps["warm_up"], 5 * 18)
    assert (steps["idle_ns"], steps["accounted"]) == (pytest.approx(5 * MS, rel=0.01), 5 * 3)


def test_a_ledger_of_more_steps_than_were_timed_says_that_they_were_slower(program, tmp_path):
    write_windows(program, recorded=8, between=6)
    text = " ".join(tpagent("report", tmp_path).stdout.split())
    assert "A step takes 15.0 ms on average" in text
    assert "The ledger is of the 35 recorded steps, which were slower: 20.0 ms each." in text


def test_without_marks_scheduled_windows_time_the_steps_that_they_hold(program, tmp_path):
    with program(every_ns=10**9) as machine:
        for _ in range(5):
            for _ in range(10):
                machine.forward(at("step", 30))
                machine.fetch()
            machine.process.wait(1000 * MS, "between_windows")
    assert check(tmp_path, p50_ms=7, source="launches", count=42)["p99_ns"] < 7.1 * MS


def test_a_budget_without_marks_gives_no_step_and_no_ledger(program, tmp_path):
    with program(budget=0.01) as machine:
        for _ in range(20):
            machine.forward(at("step", 30))
            machine.process.wait(300 * MS, "between_windows")
    result = report(tmp_path)
    assert (result["steps"], result["whole_run"], result["charges"]) == (None, None, [])


def test_of_very_many_steps_the_count_the_mean_and_the_rare_long_ones_are_right(program, tmp_path):
    stalls = {100_000: 40_000 * MS, 200_001: 60_000 * MS, 300_002: 50_000 * MS}
    durations = [stalls.get(number, MS if number < 1000 else 2 * MS) for number in range(320_000)]
    with program(budget=0.01) as machine:
        machine.train()
        machine.synchronize()
        for end_ns in itertools.accumulate(durations, initial=machine.now_ns + MS):
            machine.process.step_mark("optimizer", end_ns, 100)
        machine.process.wait(sum(durations) + 2 * MS, "between_windows")
    steps = report(tmp_path)["steps"]
    assert (steps["count"], 100_000 < steps["sample"] < 262_144) == (len(durations), True)
    assert steps["mean_ns"] == pytest.approx(sum(durations) / len(durations), rel=1e-4)
    assert steps["p50_ns"] == pytest.approx(2 * MS, rel=0.01)
    export = tpagent("export", tmp_path, "--format", "csv", "--table", "steps", "-o", "-")
    assert "too many steps to list" in export.stderr
    listed = {int(row["duration_ns"]) for row in csv.DictReader(export.stdout.splitlines())}
    assert listed >= set(stalls.values())


def test_the_ledger_of_very_many_steps_adds_up_and_says_that_it_is_an_estimate(tmp_path):
    trace, summary = tmp_path / "trace", tmp_path / "summary"
    process = write_large(trace, 1_200_000, kernels=2)
    summarize(summary, trace)
    for source in (trace, summary):
        steps = report(source)["steps"]
        assert steps["count"] == steps["accounted"] == pytest.approx(600_000, abs=3)
        assert steps["compute_ns"] == pytest.approx(process.total_ns / 600_000, rel=0.001)
        assert steps["compute_ns"] + steps["idle_ns"] == pytest.approx(steps["mean_ns"])
        assert sum(steps["idle_by_cause"].values()) == pytest.approx(steps["idle_ns"])
        assert f"Estimated from a sample of {steps['sample']:,}." in " ".join(
            tpagent("report", source).stdout.split()
        )


def test_from_and_to_keep_whole_steps(program, tmp_path):
    with program() as machine:
        for step in range(60):
            machine.host(10 * MS if step >= 30 else 0)
            machine.train()
            machine.synchronize()
    check(tmp_path, "--to", "0.4", p50_ms=15, source="optimizer", count=26)
    check(tmp_path, "--from", "0.5", p50_ms=25, source="optimizer", count=28)


@pytest.mark.parametrize(
    ("kernel_ms", "launches", "count"),
    [(100, 3, 29), (20, 3, 27), (1, 300, 27)],
    ids=["long", "short", "busy"],
)
def test_steps_with_operators_are_timed_where_those_cost_next_to_nothing(
    tmp_path, kernel_ms, launches, count
):
    with Trace(tmp_path).process() as process:
        machine = Machine(process)
        for step in range(30):
            process.sample_operators(step in (2, 6))
            for _ in range(launches):
                machine.launch("work", kernel_ms * MS, at("step", 20))
            machine.synchronize()
            process.step_mark("optimizer", process.now_ns - US, US)
    assert report(tmp_path)["steps"]["count"] == count
