"""The csv and jsonl exports, read by DuckDB."""

import csv
import json

import duckdb
import pytest

from support import SAMPLE
from support.traces import WALL_NS, tensor
from support.views import HOSTILE_NAMES, as_valid_text, export, reported_kernels, tpagent

both_formats = pytest.mark.parametrize("form", ["csv", "jsonl"])
CONTEXT_COLUMNS = [
    "step",
    "phase",
    "module",
    "operator",
    "inputs",
    "operator_lines",
    "inferred",
    "step_kind",
    "library",
]
STACK = [
    ("/app/train.py", 12, "step", "loss = model(x)"),
    ("/env/site-packages/torch/nn/linear.py", 7, "forward", ""),
]


def query(path, select="*", rest=""):
    reader = "read_csv" if path.suffix == ".csv" else "read_json"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        cursor = database.execute(f"select {select} from {reader}(?) {rest}", [str(path)])
        return [
            dict(zip([column[0] for column in cursor.description], row, strict=True))
            for row in cursor.fetchall()
        ]


@both_formats
def test_a_row_holds_every_fact_of_its_run(trace, form):
    with trace.process(rank=3, host="node7", pid=41, run="nightly") as process:
        scale = process.triton_kernel("scale", parameters=["x", "n"], hash="abc123")
        context = {"stack": STACK, "nvtx": ["step", "forward"], "args": [tensor([8, 16], "float16"), 128]}
        memory = {"registers": 40, "static_shared_bytes": 16, "dynamic_shared_bytes": 1024}
        process.launch(scale, 5000, thread=9, grid=[4, 2], block=[64], stream=13, **context, **memory)
    assert query(export(trace.folder, form)) == [
        {
            "run": "nightly",
            "host": "node7",
            "pid": 41,
            "rank": 3,
            "device": 0,
            "gpu": "NVIDIA H100",
            "stream": 13,
            "kernel": "scale",
            "grid_x": 4,
            "grid_y": 2,
            "grid_z": 1,
            "block_x": 64,
            "block_y": 1,
            "block_z": 1,
            "registers": 40,
            "shared_bytes": 1040,
            "start_ns": 0,
            "duration_ns": 5000,
            "launch_ns": -900,
            "thread": 9,
            "correlation": 1,
            "graph": None,
            "autotuning": False,
            "weight": 1,
            "triton_hash": "abc123",
            "file": "/app/train.py",
            "line": 12,
            "function": "step",
            "nvtx": "step > forward",
            "arguments": "x=float16[8,16], n=128",
            "short_name": "scale",
        }
        | dict.fromkeys(CONTEXT_COLUMNS)
        | {"library": "/env/site-packages/torch/nn/linear.py:7 in forward"}
    ]


@both_formats
def test_what_was_not_observed_is_null(trace, form):
    with trace.process() as process:
        process.execute("_Z6orphanPf", 700)
        process.launch(process.kernel("untimed"), None)
    orphan, untimed = query(export(trace.folder, form))
    assert (orphan["kernel"], orphan["duration_ns"]) == ("orphan(float*)", 700)
    absent = {
        "rank",
        "launch_ns",
        "thread",
        "graph",
        "triton_hash",
        "file",
        "line",
        "function",
        "nvtx",
        "arguments",
    }
    assert {name for name, value in orphan.items() if value is None} == absent | set(CONTEXT_COLUMNS)
    assert (untimed["start_ns"], untimed["duration_ns"]) == (None, None)


@both_formats
def test_kernels_with_equal_values_keep_their_own_parameter_names(trace, form):
    with trace.process() as process:
        kernels = [process.triton_kernel(f"by_{name}", parameters=[name]) for name in ("rows", "columns")]
        for kernel in 2 * kernels:
            process.launch(kernel, args=[5])
    assert [row["arguments"] for row in query(export(trace.folder, form))] == 2 * ["rows=5", "columns=5"]


def test_arguments_of_every_kind(trace):
    values = [
        None,
        True,
        -3,
        2**63,
        0.5,
        "relu",
        (2, 3),
        {"json": '{"type":"dtype"}'},
        tensor([4, 2], stride=[1, 4]),
    ]
    with trace.process() as process:
        process.launch(process.triton_kernel("kinds", parameters="abcdefghi"), args=values)
    assert query(export(trace.folder, "csv"))[0]["arguments"] == (
        'a=None, b=True, c=-3, d=9223372036854775808, e=0.5, f="relu", g=[2,3], h={"type":"dtype"}, '
        "i=float32[4,2]:stride[1,4]"
    )


@both_formats
def test_graphs_windows_and_hosts_across_segments(trace, form):
    for rank in range(2):
        with trace.process(
            rank=rank, host=f"node{rank}", run="r", budget=0.01, wall_ns=WALL_NS + 500 * rank
        ) as process:
            node = process.capture(process.kernel("decode"), 300, stack=STACK)
            process.replay([node], graph=4, window=(1, 12.5))
            process.rotate()
            process.launch(process.kernel("sample"), 100, window=(2, 20))
    rows = query(export(trace.folder, form), "rank, kernel, graph, weight, line, start_ns")
    assert [tuple(row.values()) for row in rows] == [
        (0, "decode", 4, 12.5, 12, 0),
        (0, "sample", None, 20, None, 1300),
        (1, "decode", 4, 12.5, 12, 500),
        (1, "sample", None, 20, None, 1800),
    ]


@pytest.fixture
def hostile(trace):
    with trace.process(command="+cmd", run="-1+1") as process:
        for name in [*HOSTILE_NAMES, " =1+1", "'quoted"]:
            process.launch(process.kernel(name), nvtx=[name], stack=[(name, 1, name, name)])
    return trace.folder


def test_jsonl_keeps_names_exactly(hostile):
    path = export(hostile, "jsonl")
    expected = [as_valid_text(name) for name in HOSTILE_NAMES]
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert [row["kernel"] for row in rows[:-2]] == [row["nvtx"] for row in query(path)[:-2]] == expected


def test_csv_has_no_formula_and_one_line_a_row(hostile):
    path = export(hostile, "csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert len(rows) == len(query(path)) == len(HOSTILE_NAMES) + 2
    for row in rows:
        for column in ("run", "kernel", "file", "function", "nvtx"):
            assert row[column].lstrip()[0] not in "=+-@"
            assert row[column].isprintable()
    assert rows[2]["kernel"] == "'" + HOSTILE_NAMES[2]
    assert rows[5]["kernel"].startswith("two\\nlines")
    assert [row["kernel"] for row in rows[-2:]] == ["' =1+1", "''quoted"]


@both_formats
def test_totals_of_the_recorded_sample_equal_the_report(tmp_path, form):
    path = tmp_path / f"sample.{form}"
    tpagent("export", SAMPLE, "-o", path, "--format", form)
    rows = query(path, "kernel, count(duration_ns) as runs, sum(duration_ns) as total", "group by kernel")
    assert {row["kernel"]: (row["runs"], row["total"]) for row in rows} == reported_kernels(SAMPLE)
