"""The Chrome export, read as JSON and by the real Holistic Trace Analysis."""

import gzip
import json
import random

import pytest

from support import SAMPLE
from support.analysis import report
from support.scopes import module, operator
from support.traces import tensor
from support.views import HOSTILE_NAMES, as_valid_text, tpagent

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

STEPS = 12
LINE = [("/app/train.py", 12, "step", "loss = model(x)")]


def export(source, output, *options):
    return tpagent("export", source, "--format", "chrome", "-o", output, *options).stderr


def slices(path, *categories):
    events = json.loads(path.read_text())["traceEvents"]
    return [event for event in events if event["ph"] == "X" and event["cat"] in categories]


def analyse(folder):
    return pytest.importorskip("hta.trace_analysis").TraceAnalysis(trace_dir=str(folder))


def train(process):
    """Kernels so short that rounding each inwards would lose a third of their time."""
    dice = random.Random(process.header["rank"])
    gemm, add, reduce = map(process.kernel, ("gemm", "add", "ncclDevKernel_AllReduce"))
    nodes = [process.capture(add, 2300), process.capture(add, 1400)]
    for _ in range(STEPS):
        began = process.now_ns
        process.timed_call("cuMemcpyHtoDAsync", began, 6000, stack=LINE)
        process.transfer(
            "host_to_device", 4096, 5000, start_ns=began + 100, memory="pageable",
            call="cuMemcpyHtoDAsync", stack=LINE
        )  # fmt: skip
        process.wait(3000)
        for layer in range(40):
            scopes = [module("", "Model"), module(f"layers.{layer}", "Linear")]
            scopes.append(operator("aten::addmm", tensor([8, 4]), 1))
            for kernel, entered in ((gemm, 2 if layer else 3), (add, 0)):
                options = {"scopes": scopes, "entered": entered, "gap_ns": dice.randint(900, 4000)}
                process.launch(kernel, dice.randint(1200, 4000), stack=LINE, **options)
        process.replay(nodes)
        process.launch(reduce, 30_000, stream=20)
        process.transfer("memset", 64, 900)
        process.timed_call("cuStreamSynchronize", process.now_ns, 2000, stack=LINE)
        process.wait(50_000)
        process.step_mark("optimizer", began, process.now_ns - began)
    # After the last step, and its launch was not observed.
    process.execute("evaluate", 400_000, gap_ns=100_000)


@pytest.fixture
def job(trace):
    with trace.process(run="r", rank=0, command="launcher"):
        pass
    for rank in range(2):
        with trace.process(run="r", rank=rank, world_size=2, host_collector=True) as process:
            train(process)
    return trace.folder


def assert_totals_agree(source, analysis, rank, *selection):
    expected = report(source, *selection)
    [times] = analysis.get_temporal_breakdown(visualize=False).query("rank == @rank").to_dict("records")
    assert times["idle_time(us)"] == pytest.approx(expected["idle_ns"] / 1000, rel=0.01)
    busy = times["compute_time(us)"] + times["non_compute_time(us)"]
    assert busy == pytest.approx(expected["busy_ns"] / 1000, rel=0.01)
    _, kernels = analysis.get_gpu_kernel_breakdown(visualize=False, duration_ratio=1, num_kernels=1000)
    kernels = kernels.query("rank == @rank and kernel_type != 'MEMORY'")
    assert kernels["sum (us)"].sum() == pytest.approx(expected["total_ns"] / 1000, rel=0.01)


@pytest.mark.plain_build
def test_holistic_trace_analysis_agrees_with_report(job, tmp_path):
    assert export(job, tmp_path / "hta", "--gzip") == ""
    analysis = analyse(tmp_path / "hta")
    for rank in range(2):
        assert_totals_agree(job, analysis, rank, "--rank", rank)
    assert len(analysis.get_profiler_steps()) >= STEPS - 1
    idle, _ = analysis.get_idle_time_breakdown(ranks=[1], streams=[7], visualize=False)
    assert idle.set_index("idle_category")["idle_time"]["host_wait"] > STEPS * 50
    launches = analysis.get_cuda_kernel_launch_stats(ranks=[1], visualize=False)[1]
    assert len(launches) == STEPS * 82
    bandwidth = analysis.get_memory_bw_summary(ranks=[1])
    assert bandwidth["memory_bw_gbps"]["max"].max() == pytest.approx(4096 / 5000, rel=0.01)


@pytest.mark.plain_build
def test_a_gpus_recording_agrees_too(tmp_path):
    export(SAMPLE, tmp_path / "hta/sample.json")
    assert_totals_agree(SAMPLE, analyse(tmp_path / "hta"), 0)


def test_each_call_is_written_once_and_tied_to_its_work(job, tmp_path):
    export(job, tmp_path / "a.json", "--rank", 1)
    calls = [call for call in slices(tmp_path / "a.json", "cuda_runtime") if "correlation" in call["args"]]
    by_id = {call["args"]["correlation"]: call for call in calls}
    assert len(by_id) == len(calls)
    pairs = {
        (work["name"], by_id[work["args"]["correlation"]]["name"] if "correlation" in work["args"] else None)
        for work in slices(tmp_path / "a.json", "kernel", "gpu_memcpy", "gpu_memset")
    }
    assert pairs == {
        *((name, "cudaLaunchKernel") for name in ("gemm", "add", "ncclDevKernel_AllReduce")),
        ("add", "cudaGraphLaunch"),
        ("Memcpy HtoD (Pageable -> Device)", "cudaMemcpyAsync"),
        ("Memset (Device)", None),
        ("evaluate", None),
    }
    assert [call["dur"] for call in calls if call["name"] == "cudaMemcpyAsync"] == [6] * STEPS
    scopes = slices(tmp_path / "a.json", "python_function", "cpu_op")
    assert [scope["name"] for scope in scopes[:3]] == [
        "nn.Module: Model",
        "nn.Module: layers.0",
        "aten::addmm",
    ]
    assert scopes[2]["args"]["Input Dims"] == [[8, 4], []]
    assert len(scopes) == STEPS * 81


FIELDS = ["Collective name", "dtype", "In msg nelems", "Out msg nelems", "Group size"]
# The function, type and bytes of each operation in a kernel, and the kernel's fields.
COLLECTIVES = [
    ([(1, 8, 400)], ["allreduce", "Float", 100, 100, 4]),
    ([(2, 10, 20)], ["all_gather", "BFloat16", 10, 40, 4]),
    ([(3, 7, 20)], ["reduce_scatter", "Half", 40, 10, 4]),
    ([(4, 5, 56)], ["broadcast", "Long", 7, 7, 4]),
    ([(6, 2, 9)], ["send", "Byte", 9, 9, 4]),
    ([(1, 8, 400), (1, 8, 40)], ["allreduce", "Float", 110, 110, 4]),
    ([(6, 8, 400), (7, 8, 400), (6, 8, 400)], [None, "Float", None, None, 4]),
    ([(2, 0, 20)], ["all_gather", None, None, None, 4]),
    ([(99, 99, 20)], [None, None, None, None, 4]),
    ([], [None] * 5),
]


@pytest.fixture
def collectives(trace):
    with trace.process(rank=0) as process:
        kernel = process.kernel("ncclDevKernel_Generic")
        for operations, _ in COLLECTIVES:
            row = {"start_ns": process.launch(kernel, 5000), "duration_ns": 5000, "group_size": 4}
            row |= {"correlation": process.correlation, "communicator": 1, "group_rank": 0, "sequence": 0}
            for function, data_type, size in operations:
                process.add(
                    "collectives", row | {"function": function, "data_type": data_type, "bytes": size}
                )
    return trace.folder


@pytest.mark.parametrize("selection", [[], ["--kernel", "nccl*"]])
def test_a_collectives_kernel_has_the_fields_that_are_known(collectives, tmp_path, selection):
    export(collectives, tmp_path / "a.json", *selection)
    found = [
        [kernel["args"].get(field) for field in FIELDS] for kernel in slices(tmp_path / "a.json", "kernel")
    ]
    assert found == [fields for _, fields in COLLECTIVES]


@pytest.mark.plain_build
def test_holistic_trace_analysis_reads_those_fields(collectives, tmp_path):
    config = pytest.importorskip("hta.configs.parser_config").ParserConfig
    export(collectives, tmp_path / "a.json")
    parse = pytest.importorskip("hta.common.trace").parse_trace_file
    _, events, _ = parse(str(tmp_path / "a.json"), config(config.ARGS_MINIMUM + config.ARGS_COMMUNICATION))
    gather = events.query("collective_name == 'all_gather'").iloc[0]
    assert (gather["in_msg_nelems"], gather["out_msg_nelems"], gather["group_size"]) == (10, 40, 4)


def test_a_replay_that_spans_two_segments_is_one_call(trace, tmp_path):
    with trace.process() as process:
        replay = process.call()
        for _ in range(2):
            process.execute("k", 5000, correlation=replay, node=process.entry("nodes", graph=1, node=1))
            process.rotate()
        process.close_launch(replay, "finished")
    export(trace.folder, tmp_path / "a.json")
    events = slices(tmp_path / "a.json", "kernel", "cuda_runtime")
    assert sorted(event["name"] for event in events) == ["cudaGraphLaunch", "k", "k"]
    assert {event["args"]["correlation"] for event in events} == {replay}


def test_several_processes_stay_apart_in_one_file_and_in_a_folder(job, trace, tmp_path):
    with trace.process(run="r", rank=1) as process:
        process.launch(process.kernel("helper"))
    assert "holds 3 processes" in export(job, tmp_path / "all.json")
    assert len({kernel["pid"] for kernel in slices(tmp_path / "all.json", "kernel")}) == 3
    ids = [call["args"].get("correlation") for call in slices(tmp_path / "all.json", "cuda_runtime")]
    assert len(set(ids) - {None}) == len(ids) - ids.count(None)
    assert "1 more went to" in export(job, tmp_path / "each", "--gzip")
    files = sorted(tmp_path.glob("each/**/*.gz"))
    assert [file.name.split(".")[0] for file in files] == ["1", "rank-0", "rank-1"]
    assert [json.load(gzip.open(file))["distributedInfo"]["rank"] for file in files] == [1, 0, 1]


def test_time_that_was_not_recorded_gets_a_warning(trace, tmp_path):
    with trace.process() as process:
        process.execute("k", 1000)
        process.wait(10**9, "between_windows")
        process.execute("k", 1000)
    assert "take it for idle time" in export(trace.folder, tmp_path / "a.json")


def test_names_stay_text(trace, tmp_path):
    with trace.process() as process:
        for name in HOSTILE_NAMES:
            process.launch(process.kernel(name), scopes=[operator(name)])
            process.span(name, process.now_ns, 1000)
    export(trace.folder, tmp_path / "a.json")
    for category in ("kernel", "cpu_op", "user_annotation"):
        found = [event["name"] for event in slices(tmp_path / "a.json", category)]
        assert found == [*map(as_valid_text, HOSTILE_NAMES)]
