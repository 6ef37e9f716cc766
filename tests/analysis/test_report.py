import contextlib
import math
import os
import pty
import random
import subprocess

import pytest

from support import SAMPLE, TPAGENT
from support.analysis import report, stack_at, summarize
from support.command import tpagent
from support.traces import Trace, tensor
from support.views import HOSTILE_NAMES, as_valid_text

ADD = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_"
VIEWS = ["kernel", "stack", "nvtx", "shape", "graph", "rank", "process"]


def by(key, rows):
    return {row[key]: (row["count"], row["total_ns"]) for row in rows}


@pytest.fixture
def model(tmp_path):
    with Trace(tmp_path / "model").process() as process:
        matmul = process.triton_kernel("matmul", parameters=["a"])
        add = process.kernel(ADD)
        process.launch(matmul, 77_000, autotuning=True, stack=stack_at(3, "tune()"))
        node = process.capture(add, 300, stack=stack_at(30, "y = x + 1"), nvtx="capture")
        for step in range(10):
            shape = tensor([8, 4]) if step % 2 else tensor([4, 8], "float16", stride=[1, 4])
            process.launch(
                matmul, 5000, stack=stack_at(12, "matmul(a)"), args=[shape], nvtx=["step", "forward"]
            )
            process.launch(add, 1000, stack=stack_at(12, "matmul(a)"), nvtx="step")
            process.replay([node, node], graph=7, stack=stack_at(40, "graph.replay()"), nvtx="decode")
            if step == 4:
                process.rotate()
    return tmp_path / "model"


def test_counts_and_totals_are_exact_and_quantiles_within_one_percent(tmp_path):
    dice = random.Random(1)
    durations = {f"k{i}": [int(dice.lognormvariate(3 * i + 3, 1)) for _ in range(500 + i)] for i in range(7)}
    with Trace(tmp_path).process() as process:
        for name, values in durations.items():
            for value in values:
                process.execute(name, value)
    result = report(tmp_path)
    assert [kernel["name"] for kernel in result["kernels"]] == list(reversed(durations))
    assert (result["processes"], result["dropped"], result["untimed"], result["coverage"]) == (1, 0, 0, 1)
    assert result["executions"] == sum(map(len, durations.values()))
    for kernel in result["kernels"]:
        values = sorted(durations[kernel["name"]])
        assert (kernel["count"], kernel["total_ns"]) == (len(values), sum(values))
        assert kernel["mean_ns"] == pytest.approx(sum(values) / len(values))
        assert kernel["p50_ns"] == pytest.approx(values[math.ceil(0.5 * len(values)) - 1], rel=0.01)
        assert kernel["p99_ns"] == pytest.approx(values[math.ceil(0.99 * len(values)) - 1], rel=0.01)


def test_stack_view_leads_with_the_users_line(model):
    rows = {row["line"]["line"]: row for row in report(model, "--by", "stack")["rows"]}
    assert (rows[12]["count"], rows[12]["total_ns"], rows[12]["top_kernel"]) == (20, 60_000, "matmul")
    assert [frame["function"] for frame in rows[12]["stack"]] == ["step", "main"]
    assert rows[30]["count"] == 20
    assert "\ntrain.py:12 in step " in tpagent("report", model, "--by", "stack").stdout


def test_nvtx_shape_and_graph_views(model):
    ranges = by("range", report(model, "--by", "nvtx")["rows"])
    assert ranges == {
        None: (1, 77_000),
        "step > forward": (10, 50_000),
        "step": (10, 10_000),
        "decode": (20, 6000),
    }
    shapes = {row["shape"].get("a"): row["count"] for row in report(model, "--by", "shape")["rows"]}
    assert shapes["float32[8,4]"] == shapes["float16[4,8]:stride[1,4]"] == 5
    (graph,) = report(model, "--by", "graph")["rows"]
    assert (graph["name"], graph["count"], graph["line"]["source"]) == ("graph 7", 20, "graph.replay()")
    assert (graph["replays"]["count"], graph["replays"]["total_ns"]) == (10, 10 * (300 + 900 + 300))
    assert "10 replays, from first kernel to last" in tpagent("report", model, "--by", "graph").stdout


@pytest.mark.parametrize("segments_apart", [1, 2])
def test_a_replay_across_segments_counts_once_and_whole(tmp_path, segments_apart):
    with Trace(tmp_path).process() as process:
        for _ in range(3):
            replay = process.call(stack=stack_at(40, "graph.replay()"))
            for _ in range(3):
                process.execute("k", 100, correlation=replay, node=process.entry("nodes", graph=1))
                for _ in range(segments_apart):
                    process.rotate()
            process.close_launch(replay, "finished")
    (graph,) = report(tmp_path, "--by", "graph")["rows"]
    replays = graph["replays"]
    assert (graph["count"], replays["count"], replays["min_ns"], replays["max_ns"]) == (9, 3, 2100, 2100)


def test_stack_view_ignores_framework_frames_and_names_backward_steps(tmp_path):
    library = "/venv/lib/python3.12/site-packages/torch/lib/libtorch_cpu.so"
    step = ("_ZN5torch8autograd9generated14AddmmBackward05applyEv", library, 16)
    with Trace(tmp_path).process() as process:
        kernel = process.kernel("k")
        outer, own, framework = stack_at(12, "f(x)")
        process.launch(kernel, 10, stack=[outer, own])
        process.launch(kernel, 10, stack=[outer, framework, own])
        for helper in ("_ZN2at4gemmEv", "_ZN2at5bgemmEv"):
            process.launch(kernel, 5, native=[step, (helper, library, 32)])
    rows = [(row["line"]["function"], row["count"]) for row in report(tmp_path, "--by", "stack")["rows"]]
    assert rows == [("step", 2), ("torch::autograd::generated::AddmmBackward0::apply()", 2)]
    assert "\nAddmmBackward0 in the backward pass " in tpagent("report", tmp_path, "--by", "stack").stdout


@pytest.mark.parametrize("selection", [["--kernel", "matmul"], ["--nvtx", "forward"]])
def test_time_in_kernels_that_were_not_selected_is_not_idle(model, selection):
    result = report(model, *selection)
    assert (result["busy_ns"], result["idle_ns"], result["gaps"]) == (result["total_ns"], None, [])
    assert "idle" not in tpagent("report", model, *selection).stdout


def test_says_when_runs_overlap(tmp_path):
    with Trace(tmp_path).process() as process:
        start_ns = process.execute("k", 1000)
        process.execute("k", 1000, start_ns=start_ns, stream=8)
    assert "Runs overlap, 2.0 at a time" in tpagent("report", tmp_path).stdout


def test_steady_leaves_out_what_the_report_calls_warm_up(model):
    whole, steady = report(model), report(model, "--steady")
    assert (whole["warm_up_ns"], steady["warm_up_ns"]) == (77_000, 0)
    assert whole["total_ns"] - steady["total_ns"] == 77_000
    assert "53.8% of that is warm-up" in tpagent("report", model).stdout


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("selection", [[], ["--steady"]])
def test_a_summary_reports_what_its_trace_does(model, tmp_path, view, selection):
    summary = summarize(tmp_path / "model.tps", model)
    for form in ([], ["--json"]):
        options = ["--by", view, *selection, *form]
        assert tpagent("report", summary, *options).stdout == tpagent("report", model, *options).stdout


def test_selections_on_a_summary(model, tmp_path):
    summary = summarize(tmp_path / "model.tps", model)
    selected = report(summary, "--kernel", "vectorized*")
    assert selected["kernels"] == report(model, "--kernel", "vectorized*")["kernels"]
    assert (selected["executions"], selected["busy_ns"]) == (30, None)
    for options in (["--nvtx", "step"], ["--from", "0"], ["--kernel", "matmul", "--by", "nvtx"]):
        assert "need" in tpagent("report", summary, *options, status=1).stderr
    assert "--rank '5' matches nothing" in tpagent("report", summary, "--rank", "5", status=1).stderr
    for source in (model, summary):
        assert "No kernel run matches" in tpagent("report", source, "--kernel", "none").stdout
        assert "no kernel run matches" in tpagent("report", source, "--kernel", "none", "--json").stderr


@pytest.mark.plain_build
def test_no_pause_becomes_idle_time_however_many_there_are(tmp_path):
    pauses = 270_000
    with Trace(tmp_path).process() as process:
        kernel = process.kernel("k")
        for number in range(pauses):
            process.launch(kernel, 1000)
            process.wait(100_000, "paused")
            if number % 5000 == 0:
                process.flush()
    result = report(tmp_path)
    assert (result["busy_ns"], result["idle_ns"]) == (1000 * pauses, 0)


def test_overlap_counts_once_and_gaps_name_the_next_launch(tmp_path):
    with Trace(tmp_path).process() as process:
        kernel = process.kernel("k")
        start = process.now_ns + 10**6
        process.launch(kernel, 1000, start_ns=start + 50_000, stack=stack_at(7, "late()"))
        process.launch(kernel, 4000, start_ns=start + 2000, stream=2)
        process.rotate()
        process.launch(kernel, 3000, start_ns=start)
        process.transfer("host_to_device", 4096, 1000, start_ns=start + 49_000)
        process.wait(10**9, "paused")
        process.launch(kernel, 500)
    result = report(tmp_path)
    assert (result["total_ns"], result["busy_ns"], result["idle_ns"]) == (8500, 8500, 43_000)
    assert result["copies"] == {"host_to_device": {"count": 1, "bytes": 4096, "total_ns": 1000}}
    (gap,) = result["gaps"]
    assert (gap["start_ns"], gap["duration_ns"], gap["line"]["source"]) == (6000, 43_000, "late()")
    assert result["coverage"] < 0.01


def test_rank_view_names_the_straggler_not_those_that_wait_for_it(tmp_path):
    trace = Trace(tmp_path)
    for rank in (0, 1, 3, 4, 5):
        with trace.process(rank=rank, world_size=8, run="r") as process:
            process.execute("gemm", 130_000 if rank == 3 else 100_000 + 500 * rank)
            process.execute("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1000 if rank == 3 else 90_000)
    result = report(tmp_path, "--by", "rank")
    assert [row["rank"] for row in result["rows"] if row["straggler"]] == [3]
    assert (result["rows"][0]["compute_ns"], result["rows"][0]["communication_ns"]) == (100_000, 90_000)
    assert [(span["first"], span["last"]) for span in result["missing_ranks"]] == [(2, 2), (6, 7)]
    text = tpagent("report", tmp_path).stdout
    assert "Missing ranks: 2, 6-7\n" in text
    assert "Straggler: rank 3" in text
    assert report(tmp_path, "--rank", "3")["missing_ranks"] == []


def test_ranks_of_different_unnamed_runs_stay_apart(tmp_path):
    for night in range(2):
        with Trace(tmp_path).process(rank=0, wall_ns=10**18 + night * 10**12) as process:
            process.execute("k", 1000)
    result = report(tmp_path, "--run", "all", "--by", "rank")
    assert (result["runs"], len(result["rows"])) == (2, 2)


def test_spills_and_recompilations_but_not_an_autotuners(tmp_path):
    with Trace(tmp_path).process() as process:
        for size in (64, 128, 256):
            kernel = process.triton_kernel(
                "scan", parameters=["N"], constants={"N": size}, local_bytes=size - 64
            )
            process.launch(kernel, 1000 * size)
            process.launch(
                process.triton_kernel("tuned", num_warps=size, local_bytes=8),
                autotuning=True,
                stack=stack_at(3, "tune()"),
            )
    result = report(tmp_path)
    assert [(spill["name"], spill["bytes"]) for spill in result["spills"]] == [("scan", 192)]
    differences = {"constexpr N": ["256", "128", "64"]}
    assert result["recompiled"] == [{"name": "scan", "compilations": 3, "differences": differences}]


def test_losses_by_cause_and_last_launches_after_a_fault(tmp_path):
    with Trace(tmp_path / "trace").process() as process:
        kernel = process.kernel("k")
        for _ in range(3):
            process.launch(kernel)
        process.rotate()
        process.launch(kernel)
        process.launch(process.kernel("gather"), None, stack=stack_at(8, "x[index]"))
        process.totals |= {"cupti_dropped": 5, "overflow_runs": 7, "rotated_runs": 2, "skipped_runs": 11}
        process.totals["device_fault"] = "CUDA_ERROR_ASSERT"
        process.close(None)
    process.segments[0].unlink()
    for source in (tmp_path / "trace", summarize(tmp_path / "s.tps", tmp_path / "trace")):
        result = report(source)
        assert (result["executions"], result["untimed"], result["dropped"], result["skipped"]) == (
            1,
            1,
            15,
            11,
        )
        lost = {cause: count for cause, count in result["dropped_by_cause"].items() if count}
        assert lost == {"cupti": 5, "overflow": 7, "rotated": 2, "unreadable": 1}
        last = result["failed_processes"][0]["last_launches"][-1]
        assert (last["name"], last["finished"], last["line"]["line"]) == ("gather", False, 8)
        text = tpagent("report", source).stdout
        for part in (
            "did not end cleanly",
            "CUDA_ERROR_ASSERT",
            "train.py:8 in step: x[index]",
            "5 dropped by",
        ):
            assert part in text


@pytest.mark.parametrize("view", ["step", "idle"])
def test_a_summary_of_a_failure_says_that_it_holds_no_ledger(tmp_path, view):
    summary = summarize(tmp_path / "failed.tps", "--failed", "timeout")
    assert (
        "No steps or ledger: the input does not hold them." in tpagent("report", summary, "--by", view).stdout
    )


def test_budget_estimates_are_weighted_labelled_and_bounded(tmp_path):
    dice = random.Random(2)
    times = []
    with Trace(tmp_path).process(budget=0.005) as process:
        for window in range(1, 41):
            count = dice.randint(1, 9)
            times.append(100 * 1000 * count)
            for _ in range(count):
                process.execute("even", 1000, window=(window, 100))
            process.wait(10**8, "between_windows")
            if window == 20:
                process.rotate()
        process.execute("rare", 1000, window=(41, 10_000))
    result = report(tmp_path)
    even, rare = result["kernels"]
    assert (even["total_ns"], even["estimate"]["total_ns"]) == (sum(times) // 100, sum(times))
    assert (rare["count"], rare["estimate"]["count"]) == (1, 10_000)
    assert rare["estimate"]["share"] == pytest.approx(10**7 / (10**7 + sum(times)))
    error = math.sqrt(41 / 40 * sum((time - sum(times) / 41) ** 2 for time in [*times, 0]))
    assert even["estimate"]["total_ns_range"] == pytest.approx(
        [sum(times) - 2 * error, sum(times) + 2 * error], 1e-3
    )
    assert result["idle_ns"] < 10**6
    assert "Estimated total" in tpagent("report", tmp_path).stdout


def record_windows(folder, times_of_window, count):
    """Each window has one run of each kernel, and there are three segments."""
    windows = [times_of_window() for _ in range(count)]
    with Trace(folder).process(budget=0.005) as process:
        for number, times in enumerate(windows, 1):
            for name, time in times.items():
                process.execute(name, time, window=(number, 100))
            if number in (count // 3, count // 2):
                process.rotate()
            process.wait(10**9, "between_windows")
    return windows


def estimates(*arguments):
    return {kernel["name"]: kernel["estimate"] for kernel in report(*arguments)["kernels"]}


def test_a_share_has_the_error_of_a_ratio(tmp_path):
    dice = random.Random(4)
    windows = record_windows(
        tmp_path / "trace", lambda: {"a": dice.randint(1000, 9000), "b": dice.randint(1000, 3000)}, 60
    )
    total = sum(times["a"] + times["b"] for times in windows)
    share = sum(times["a"] for times in windows) / total
    squares = sum((times["a"] - share * (times["a"] + times["b"])) ** 2 for times in windows)
    error = 2 * math.sqrt(squares * 60 / 59) / total
    for source in (tmp_path / "trace", summarize(tmp_path / "s.tps", tmp_path / "trace")):
        assert estimates(source)["a"]["share_range"] == pytest.approx([share - error, share + error], 1e-4)
        assert f"{share:.1%} +-{100 * error:.1f} " in tpagent("report", source).stdout


def test_a_share_is_exact_when_only_the_load_varies(tmp_path):
    dice = random.Random(5)
    record_windows(tmp_path, lambda: {"a": (time := dice.randint(1000, 90_000)), "b": 3 * time}, 30)
    estimate = estimates(tmp_path)["a"]
    assert estimate["share_range"] == pytest.approx([0.25, 0.25], abs=1e-4)
    assert estimate["total_ns_range"][1] > 1.1 * estimate["total_ns"]


def test_a_selection_from_a_summary_keeps_no_error_of_the_other_kernels(tmp_path):
    dice = random.Random(6)
    record_windows(
        tmp_path / "trace", lambda: {"a": dice.randint(900, 1100), "b": dice.randint(1, 10**6)}, 30
    )
    summary = summarize(tmp_path / "s.tps", tmp_path / "trace")
    assert (
        report(summary, "--kernel", "a")["estimate"]
        == report(tmp_path / "trace", "--kernel", "a")["estimate"]
    )
    assert "share_range" not in estimates(summary, "--kernel", "a")["a"]


def test_full_tables_lose_detail_but_no_run(tmp_path):
    dice = random.Random(3)
    with Trace(tmp_path / "trace").process() as process:
        kernel = process.triton_kernel("k", parameters=["x"])
        for run in range(11_000):
            text = f"step {run}" if run % 2 else "".join(dice.choices("abcdefgh", k=12))
            process.launch(kernel, 1000, args=[tensor([run])], nvtx=text)
            if run % 5000 == 4999:
                process.rotate()
    summary = summarize(tmp_path / "s.tps", tmp_path / "trace")
    assert summary.stat().st_size < 50_000
    ranges = by("range", report(summary, "--by", "nvtx")["rows"])
    assert ranges["step #"][0] == 5500
    assert sum(count for count, _ in ranges.values()) == 11_000
    shapes = report(summary, "--by", "shape")["rows"]
    assert (shapes[0]["shape"], sum(row["count"] for row in shapes)) == ({"shapes": "(other)"}, 11_000)
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0))), TPAGENT]
    subprocess.run([*one_core, "summarize", tmp_path / "trace", "-o", tmp_path / "one.tps"], check=True)
    assert (tmp_path / "one.tps").read_bytes() == summary.read_bytes()


@pytest.mark.parametrize("columns", [40, 80, 240])
def test_tables_fit_the_terminal(model, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    for view in VIEWS:
        assert max(map(len, tpagent("report", model, "--by", view).stdout.splitlines())) <= columns
    assert ("\nvoid at::native::vectorized" in tpagent("report", model).stdout) == (columns == 240)


@pytest.mark.parametrize(("no_color", "colored"), [("", True), ("1", False)])
def test_colour_on_a_terminal_unless_no_color(model, no_color, colored):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    with subprocess.Popen([TPAGENT, "report", model], stdout=theirs, env=environment):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    assert b"matmul" in output
    assert (b"\x1b[" in output) == colored


def test_names_stay_text(tmp_path):
    with Trace(tmp_path).process(rank=0, host="a\x1b[2J") as process:
        for name in HOSTILE_NAMES:
            process.launch(process.kernel(name, local_bytes=8), stack=[(name, 1, name, name)], nvtx=name)
    assert {kernel["name"] for kernel in report(tmp_path)["kernels"]} == set(
        map(as_valid_text, HOSTILE_NAMES)
    )
    for view in VIEWS:
        assert tpagent("report", tmp_path, "--by", view).stdout.replace("\n", "").isprintable()


def test_the_recorded_sample():
    result = report(SAMPLE, "--by", "stack")
    assert {kernel["name"]: kernel["count"] for kernel in result["kernels"]}["axpy"] == 3
    lines = [row["line"] for row in result["rows"] if row["top_kernel"] == "axpy"]
    assert [line["source"].startswith("axpy[") for line in lines] == [True] * 3
