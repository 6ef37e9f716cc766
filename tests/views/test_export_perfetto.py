"""The perfetto export, decoded with Perfetto's schema, and by its trace processor where that is installed."""

import collections
import random
import shutil

import pytest
from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig

from support import SAMPLE
from support.perfetto_model import Timeline
from support.traces import START_NS, WALL_NS, tensor
from support.views import HOSTILE_NAMES, as_valid_text, export, reported_kernels, tpagent

STACK = [
    ("/app/train.py", 12, "step", "model(x)"),
    ("/env/site-packages/torch/nn/linear.py", 7, "forward", ""),
]
TRACE_PROCESSOR = shutil.which("trace_processor_shell")


def timeline_of(trace, *options):
    return Timeline(export(trace.folder, "perfetto", *options))


def test_a_kernel_has_its_facts_and_an_arrow_from_its_launch(trace):
    with trace.process(rank=2, host="node5", pid=77) as process:
        scale = process.triton_kernel("scale", parameters=["x", "n"])
        start = process.launch(
            scale,
            5000,
            stack=STACK,
            nvtx=["step"],
            args=[tensor([4, 8]), 32],
            thread=9,
            grid=[4, 2],
            stream=13,
        )
        process.transfer("device_to_host", 4096, 250, stream=13)
    load, launch, kernel, copy = timeline_of(trace).slices
    assert load.name == "load scale"
    assert kernel.process == launch.process == "rank 2: python train.py on node5, pid 77"
    assert (kernel.track, kernel.name, kernel.duration) == ("GPU 0 stream 13", "scale", 5000)
    assert kernel.start == WALL_NS + start - START_NS
    assert kernel.args == {
        "kernel": "scale",
        "line": "/app/train.py:12 in step",
        "nvtx": "step",
        "arguments": "x=float32[4,8], n=32",
        "grid": "4, 2, 1",
        "block": "128, 1, 1",
        "registers": 32,
        "shared_bytes": 0,
        "correlation": 1,
    }
    assert kernel.source is launch
    assert (launch.track, launch.name, launch.start) == ("Thread 9 launches", "scale", kernel.start - 900)
    assert (
        launch.args["stack"] == "/env/site-packages/torch/nn/linear.py:7 in forward\n/app/train.py:12 in step"
    )
    assert (copy.track, copy.name, copy.duration, copy.args) == (
        kernel.track,
        "copy device to host",
        250,
        {"bytes": 4096},
    )


def test_ranks_align_and_stay_apart_although_pids_clocks_and_correlations_clash(trace):
    for rank, uptime in enumerate([0, 500_000_000_000]):
        header = {"rank": rank, "host": f"node{rank}", "pid": 1, "run": "r", "start_ns": START_NS + uptime}
        with trace.process(wall_ns=WALL_NS - uptime, **header) as process:
            process.launch(process.kernel("allreduce"))
    timeline = timeline_of(trace)
    first, second = timeline.of("kernel")
    assert first.start == second.start
    assert [one.source.process for one in (first, second)] == [first.process, second.process]
    assert len({track.process.pid for track in timeline.tracks.values() if track.HasField("process")}) == 2


def test_a_replay_that_spans_segments_is_one_launch_with_an_arrow_to_each_kernel(trace):
    with trace.process() as process:
        replay = process.call(stack=STACK)
        for name in ("first", "second", None, "third"):
            if name:
                process.execute(name, 100, correlation=replay, node=process.entry("nodes", graph=3, node=1))
            process.rotate()
        process.close_launch(replay, "finished")
    timeline = timeline_of(trace)
    (launch,) = timeline.of("launch")
    assert launch.name == "graph replay"
    assert [(one.name, one.source, one.args["graph"]) for one in timeline.of("kernel")] == [
        (name, launch, 3) for name in ("first", "second", "third")
    ]


def test_ranges_nest_even_where_their_edges_meet(trace):
    with trace.process() as process:
        now = process.now_ns
        process.span(["step", "forward"], now, 40)
        process.span(["step", "backward"], now + 40, 60)
        process.span(["step"], now, 100)
        process.span(["step"], now + 100, 100)
        process.span("checkpoint", now + 50, kind="mark")
        process.span("load", now + 90, 500, kind="start_end", thread=2)
    assert [(one.track, one.name, one.duration, one.depth) for one in timeline_of(trace).of("nvtx")] == [
        ("Thread 1 NVTX", "step", 100, 0),
        ("Thread 1 NVTX", "forward", 40, 1),
        ("Thread 1 NVTX", "backward", 60, 1),
        ("Thread 1 NVTX", "checkpoint", 0, 2),
        ("Thread 2 NVTX (start/end)", "load", 500, 0),
        ("Thread 1 NVTX", "step", 100, 0),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_every_slice_keeps_its_times_in_any_order_and_overlap(trace, seed):
    chance, expected = random.Random(seed), []
    with trace.process() as process:
        origin = process.now_ns
        for index in range(1500):
            start, duration = origin + 10 * chance.randrange(300), 10 * chance.choice([0, 1, 2, 5, 100])
            if index % 2:
                process.execute(str(index), duration, start_ns=start)
            else:
                process.span(str(index), start, duration)
            expected.append((str(index), WALL_NS + start - START_NS, duration))
            if chance.random() < 0.003:
                process.rotate()
    assert sorted((one.name, one.start, one.duration) for one in timeline_of(trace).slices) == sorted(
        expected
    )


def test_gaps_in_the_recording_and_launches_without_a_run_show(trace):
    with trace.process() as process:
        kernel = process.kernel("gemm")
        process.launch(kernel)
        process.wait(7000, "paused")
        process.rotate()
        process.close_launch(process.call(kernel), "failed")
        process.launch(kernel, None)
        process.call(kernel)
        process.close(None)
    timeline = timeline_of(trace)
    assert [(one.track, one.name, one.duration) for one in timeline.of("state")] == [
        ("Not recording", "paused", 7000)
    ]
    assert len(timeline.of("kernel")) == 1
    outcomes = [one.args.get("outcome") for one in timeline.of("launch")]
    assert outcomes == [None, "the driver returned an error", None, "unfinished where the trace stops"]


def test_a_selection_keeps_only_its_kernels_and_their_launches(trace):
    with trace.process() as process:
        for name in ("gemm", "softmax"):
            process.launch(process.kernel(name))
    slices = timeline_of(trace, "--kernel", "soft*").slices
    assert [(one.category, one.name) for one in slices] == [("launch", "softmax"), ("kernel", "softmax")]


def test_names_stay_text(trace):
    with trace.process(command=HOSTILE_NAMES[-1]) as process:
        for name in HOSTILE_NAMES:
            process.span(name, process.launch(process.kernel(name), nvtx=[name]), 10)
    timeline = timeline_of(trace)
    names = [as_valid_text(name) for name in HOSTILE_NAMES]
    assert [one.name for one in timeline.of("nvtx")] == names
    assert [one.args["kernel"] for one in timeline.of("kernel")] == names
    assert [one.name for one in timeline.of("launch")] == [one.name for one in timeline.of("kernel")]


@pytest.fixture
def sample(tmp_path):
    tpagent("export", SAMPLE, "-o", tmp_path / "sample.pftrace", "--format", "perfetto")
    return tmp_path / "sample.pftrace"


def test_the_recorded_sample_equals_the_report(sample):
    durations = collections.defaultdict(list)
    for kernel in Timeline(sample).of("kernel"):
        assert kernel.source.args["correlation"] == kernel.args["correlation"]
        durations[kernel.args["kernel"]].append(kernel.duration)
    assert {name: (len(times), sum(times)) for name, times in durations.items()} == reported_kernels(SAMPLE)


@pytest.mark.skipif(not TRACE_PROCESSOR, reason="Perfetto's trace_processor_shell is not on PATH")
def test_the_trace_processor_reads_the_recorded_sample(sample):
    expected = reported_kernels(SAMPLE)
    with TraceProcessor(
        trace=str(sample), config=TraceProcessorConfig(bin_path=TRACE_PROCESSOR)
    ) as processor:
        rows = processor.query(
            "select extract_arg(arg_set_id, 'debug.kernel') name, count(*) runs, sum(dur) total "
            "from slice where category = 'kernel' group by 1"
        )
        assert {row.name: (row.runs, row.total) for row in rows} == expected
        assert len(processor.query("select id from flow")) == sum(runs for runs, _ in expected.values())
        assert not len(processor.query("select name from stats where severity != 'info' and value > 0"))
