"""The pprof export, read by pprof itself, and folded stacks."""

import collections
import re
import subprocess

import pytest

from support import SAMPLE
from support.large_traces import write_large
from support.serving import train_and_evaluate
from support.views import HOSTILE_NAMES, export, reported_kernels, tpagent

PYTHON = [("/app/train.py", 30, "main", "step()"), ("/app/train.py", 12, "step", "y = x @ w")]
BELOW_PYTHON = [("_ZN2at6matmulEv", "/lib/libtorch.so", 16), ("", "/lib/libcublas.so", 32)]
MERGED = "main (train.py:30);step (train.py:12);at::matmul (libtorch.so);? (libcublas.so);gemm"


def pprof(path, *options):
    result = subprocess.run(
        ["go", "tool", "pprof", *options, path], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def own_values(path, *options):
    """The value of each innermost frame, from pprof's own table."""
    table = pprof(path, "-top", "-nodefraction=0", "-nodecount=0", "-unit=ns", *options)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+% +(.*)$", table, re.MULTILINE)
    return {name: int(value) for value, name in rows if int(value)}


def folded(path):
    totals = collections.Counter()
    for line in path.read_text().splitlines():
        stack, _, value = line.rpartition(" ")
        totals[stack] += int(value)
    return totals


@pytest.mark.parametrize(
    "interpreter",
    [
        [("main", "/bin/app", 1), ("_PyEval_EvalFrameDefault", "/bin/app", 2)],
        [("_PyEval_EvalFrameDefault", "/bin/python3", 1), ("apply", "/lib/libtorch_python.so", 2),
         ("_PyEval_EvalFrameDefault", "/bin/python3", 1), ("PyObject_Call", "/bin/python3", 3)],
        [("__libc_start_main", "/lib/libc.so.6", 1), ("", "/lib/libpython3.12.so", 2)],
        [],
    ],
    ids=["embedded", "reentered", "stripped", "absent"],
)  # fmt: skip
def test_python_frames_take_the_place_of_the_interpreter(trace, interpreter):
    with trace.process() as process:
        process.launch(process.kernel("gemm"), 700, stack=PYTHON, native=interpreter + BELOW_PYTHON)
    assert folded(export(trace.folder, "folded")) == {MERGED: 700}


def test_folded_sums_over_ranks_and_segments(trace):
    for rank in range(2):
        with trace.process(rank=rank, run="r") as process:
            for _ in range(2):
                process.launch(process.kernel("gemm"), 100, stack=PYTHON, native=BELOW_PYTHON)
                process.launch(process.kernel("fill"), 10, native=[("main", "/bin/app", 1)])
                process.launch(process.kernel("untimed"), None)
                process.execute("orphan", 1)
                process.rotate()
    lines = export(trace.folder, "folded").read_text().splitlines()
    assert lines == [f"{MERGED} 400", "main (app);fill 40", "(no stack);orphan 4"]


def test_a_replayed_kernel_has_the_stack_of_its_capture_else_of_its_replay(trace):
    with trace.process() as process:
        nodes = [
            process.capture(process.kernel("known"), 5, stack=PYTHON[:1]),
            process.capture(process.kernel("bare"), 7),
        ]
        process.replay(nodes, stack=[("/app/serve.py", 3, "serve", "graph.replay()")])
    assert folded(export(trace.folder, "folded")) == {
        "main (train.py:30);known": 5,
        "serve (serve.py:3);bare": 7,
    }


def test_pprof_has_times_counts_lines_and_labels(trace):
    for rank in range(2):
        with trace.process(rank=rank, host=f"node{rank}", run="r") as process:
            gemm, fill = process.kernel("gemm"), process.kernel("_Z4fillIfEvv")
            process.launch(gemm, 1000 + rank, stack=PYTHON, native=BELOW_PYTHON, nvtx=["step", "forward"])
            process.launch(fill, 50, stack=PYTHON[:1])
            process.launch(fill, 50, stack=PYTHON[:1])
    path = export(trace.folder, "pprof")
    assert own_values(path) == {"gemm": 2001, "void fill<float>()": 200}
    assert own_values(path, "-sample_index=runs") == {"gemm": 2, "void fill<float>()": 4}
    assert own_values(path, "-tagfocus=host=node1") == {"gemm": 1001, "void fill<float>()": 100}
    assert own_values(path, "-tagfocus=nvtx=step > forward") == {"gemm": 2001}
    first = pprof(path, "-traces", "-lines", "-unit=ns").split("-----------+")[1]
    assert re.search(r"rank: +0\n", first)
    assert re.search(
        r"gemm\s+\? \(libcublas.so\).*\s+at::matmul.*\s+step /app/train.py:12\s+main /app/train.py:30",
        first,
    )


def test_estimates_are_labelled_and_keep_the_observed_time(trace):
    with trace.process(budget=0.01) as process:
        process.launch(process.kernel("gemm"), 100, window=(1, 12.5))
    path = export(trace.folder, "pprof")
    assert "Type: estimated_gpu_time" in pprof(path, "-top")
    assert own_values(path) == {"gemm": 1250}
    assert own_values(path, "-sample_index=gpu_time") == {"gemm": 100}
    result = tpagent("export", trace.folder, "-o", "-", "--format", "folded")
    assert result.stdout == "(no stack);gemm 1250\n"
    assert "estimates" in result.stderr


def test_names_stay_one_frame(trace):
    with trace.process() as process:
        for name in HOSTILE_NAMES:
            process.launch(process.kernel(name), 10, stack=[(name, 1, name, name)], nvtx=[name])
    lines = export(trace.folder, "folded").read_text().splitlines()
    assert len(lines) == len(HOSTILE_NAMES)
    for line in lines:
        assert line.isprintable()
        assert line.count(";") == 1
        assert re.findall(r"(?: [\d.]+)+$", line) == [" 10"]
    values = own_values(export(trace.folder, "pprof"))
    assert list(values.values()) == len(HOSTILE_NAMES) * [10]
    assert all(name.isprintable() for name in values)


@pytest.mark.plain_build
def test_totals_hold_beyond_the_memory_caps(trace):
    """More ranges than the table of samples holds, and more frames than are kept between segments."""
    stack = [("/app/deep.py", line, "level", "") for line in range(1, 1001)]
    with trace.process() as process:
        kernel = process.kernel("gemm")
        bare = process.context(kernel)
        geometry = process.entry("geometries", name="gemm", grid=[1, 1, 1], block=[1, 1, 1])
        for step in range(1, 140_001):
            process.add(
                "launches",
                bare | {"correlation": step, "time_ns": step, "range": process.range_id(str(step))},
            )
            process.add(
                "executions", {"correlation": step, "start_ns": step, "duration_ns": 1, "geometry": geometry}
            )
        process.correlation = process.totals["runs"] = 140_000
        deep = process.stack_id(stack)
        for thread in range(1100):
            process.correlation += 1
            site = process.entry("sites", api=1, thread=thread, python_stack=deep)
            process.add(
                "launches",
                bare | {"correlation": process.correlation, "time_ns": 1, "site": site},
            )
            process.add(
                "executions",
                {"correlation": process.correlation, "start_ns": 1, "duration_ns": 1, "geometry": geometry},
            )
        process.totals["runs"] += 1100
        process.rotate()
        process.launch(kernel, 1, stack=stack)
    assert own_values(export(trace.folder, "pprof")) == {"gemm": 141_101}
    assert sorted(folded(export(trace.folder, "folded")).values()) == [1101, 140_000]


def test_a_training_loop_keeps_its_total(trace):
    process = write_large(trace.folder, 30_000, segment_runs=10_000)
    assert sum(folded(export(trace.folder, "folded")).values()) == process.total_ns
    assert sum(own_values(export(trace.folder, "pprof")).values()) == process.total_ns


def test_the_recorded_sample_equals_the_report(tmp_path):
    expected = {name: total for name, (_, total) in reported_kernels(SAMPLE).items()}
    for form in ("pprof", "folded"):
        tpagent("export", SAMPLE, "-o", tmp_path / form, "--format", form)
    assert own_values(tmp_path / "pprof") == expected
    stacks = folded(tmp_path / "folded")
    assert sum(stacks.values()) == sum(expected.values())
    assert all("(workload.py:" in stack and "_PyEval_EvalFrame" not in stack for stack in stacks)


def test_pprof_tells_the_kinds_of_step_apart(trace):
    train_and_evaluate(trace.folder)
    evaluation = own_values(export(trace.folder, "pprof"), "-tagfocus=step_kind=evaluate")
    assert evaluation == dict.fromkeys(("attend", "project"), 12 * 2_000_000)
