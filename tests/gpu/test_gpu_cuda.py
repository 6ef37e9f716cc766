"""Launches, graphs, modules and NVTX in CUDA C. The fake libraries imitate the behaviour that these show."""

import struct
from collections import Counter

import pytest
from tritonparse_parity import parse, run_outside_checker

from support import AGENT
from support.gpu import SCENARIOS, scenario


def tag(origin):
    """The int that a kernel was given, or None where it was not observed."""
    return (
        struct.unpack("i", origin.arguments.raw)[0]
        if origin and origin.arguments and origin.arguments.raw
        else None
    )


def range_path(entry):
    return [*range_path(entry.parent), entry.text] if entry else []


class TestLaunches:
    @pytest.fixture(scope="class")
    @classmethod
    def program(cls, class_lab):
        return class_lab.record(scenario("launch_kinds"), TPAGENT_VERIFY=1)

    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls, program):
        return {tag(run.launch): run for run in program.recording.runs_of("tagged")}

    def test_each_launch_runs_once_and_a_failed_one_never(self, program, runs):
        kernels = program.recording.complete_report()["kernels"]
        assert {kernel["name"]: kernel["count"] for kernel in kernels} == {
            "tagged": 10,
            "void templated<short, 3>(short, char, double, void*)": 1,
        }
        assert set(runs) == set(range(1, 11))

    def test_the_call_is_named(self, runs):
        calls = ["API_LAUNCH", "API_LAUNCH_EX", "API_LAUNCH_COOPERATIVE"]
        assert [runs[n].launch.site.api for n in range(1, 11)] == calls * 3 + ["API_LAUNCH"]
        assert {n for n, run in runs.items() if run.launch.site.per_thread_stream} == {7, 8, 9}

    def test_geometry(self, program, runs):
        registers, stream = map(int, program.output.split())
        # CUPTI reports the registers that a thread is given, which is never fewer than 16.
        allocated = max(registers, 16)
        for n, run in runs.items():
            cluster = [2, 1, 1] if n in (2, 5, 8) else []
            for view in (run.geometry, run.launch.site):
                shape = (view.grid, view.block, view.cluster, view.dynamic_shared_bytes)
                assert shape == ([4, 3, 2], [8, 4, 2], cluster, 256), f"launch {n}"
            assert (run.geometry.registers, run.geometry.static_shared_bytes) == (allocated, 128)
            assert (run.geometry.stream == runs[1].geometry.stream) == (n not in (7, 8, 9))
        assert (runs[1].launch.site.stream, runs[1].geometry.device) == (stream, 0)

    def test_host_and_gpu_share_a_clock(self, runs):
        delays = [run.start_ns - run.launch.time_ns for run in runs.values()]
        assert -100e3 < min(delays) and max(delays) < 5e9

    def test_native_stacks(self, runs):
        for n, function in [(1, "launch_through_runtime"), (4, "launch_through_driver")]:
            names = [location.function for location in runs[n].launch.site.native_stack.locations]
            assert function in names[names.index("main") + 2], names
            assert runs[n].launch.site.python_stack is None

    def test_parameter_layout_and_values(self, program):
        (run,) = program.recording.runs_of("templated")
        assert [(p.offset, p.size) for p in run.launch.site.kernel.parameters] == [
            (0, 2),
            (2, 1),
            (8, 8),
            (16, 8),
        ]
        assert struct.unpack("<hcdQ", run.launch.arguments.raw) == (-2, b"x", 0.5, 0x1234)

    def test_header_and_lazy_module(self, program):
        (process,) = program.recording.processes
        device = process.header.devices[0]
        assert "NVIDIA" in device.model and len(device.uuid) >= 32 and device.sm_count > 0
        assert process.header.driver_version and process.header.cupti_version
        loads = [event.module for event in program.recording.module_events if not event.unload]
        assert any(module.lazy and module.hash and module.size for module in loads)

    def test_export_parses(self, class_lab, program):
        export = class_lab.export(program, "--all")
        assert len(parse(export).launches) == 11
        run_outside_checker(class_lab, export)


class TestGraphs:
    @pytest.fixture(scope="class")
    @classmethod
    def program(cls, class_lab):
        return class_lab.record(scenario("graphs"))

    @pytest.fixture(scope="class")
    @classmethod
    def replays(cls, program):
        """For each replay's name, its runs in order, each with the tag that the GPU saw."""
        replays = {}
        for name, *tags in map(str.split, program.output.splitlines()):
            runs = [
                run for run in program.recording.runs if run.launch and range_path(run.launch.range) == [name]
            ]
            # The driver may turn a copy or memset node into a kernel of its own.
            runs = [run for run in runs if run.geometry.name in ("head", "tail")]
            assert len(runs) == len(tags), f"replay {name}"
            replays[name] = list(zip(runs, map(int, tags), strict=True))
        return replays

    def test_every_run_refers_to_its_replay(self, program, replays):
        program.recording.complete_report()
        assert sum(map(len, replays.values())) == 23
        assert {run.launch.site.api for run in program.recording.runs} == {"API_GRAPH_LAUNCH"}
        assert replays["per-thread"][0][0].launch.site.per_thread_stream

    def test_arguments_are_never_stale(self, replays, note):
        unknown = [name for name, runs in replays.items() if any(tag(run.node) is None for run, _ in runs)]
        note(f"replays with arguments unknown: {unknown}")
        for name, runs in replays.items():
            for run, truth in runs:
                explained = run.node.note or (run.node.arguments and run.node.arguments.note)
                assert tag(run.node) == truth or (tag(run.node) is None and explained), f"replay {name}"
        assert set(unknown) <= {"updated", "child", "child-set"}

    def test_nodes_keep_their_origin(self, replays):
        for name, function, ranges in [("again", "capture_graph", ["capture"]), ("added", "by_hand", [])]:
            for run, _ in replays[name]:
                assert any(function in frame.function for frame in run.node.site.native_stack.locations)
                assert any(
                    "replay_graph" in frame.function for frame in run.launch.site.native_stack.locations
                )
                assert range_path(run.node.range) == ranges
        assert replays["node-set"][0][0].geometry.grid == [2, 1, 1]

    def test_memset_nodes_are_recorded(self, program):
        in_graphs = Counter(transfer.kind for transfer in program.recording.transfers if transfer.graph)
        assert in_graphs["TRANSFER_KIND_MEMSET"] == 9, in_graphs


def test_transfers(lab):
    transfers = lab.record(scenario("transfers")).recording.transfers
    kinds = ["HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE", "MEMSET"]
    expected = [(1000 * n, f"TRANSFER_KIND_{kind}") for n, kind in enumerate(kinds, 1)]
    assert sorted((transfer.bytes, transfer.kind) for transfer in transfers) == expected
    assert all(transfer.duration_ns > 0 for transfer in transfers)


def test_a_three_second_kernel_has_its_duration(lab, note):
    kernels = lab.record(scenario("long_kernel")).recording.complete_report()["kernels"]
    note(f"{kernels[0]['total_ns']} ns")
    assert [(kernel["name"], kernel["count"]) for kernel in kernels] == [("spin", 1), ("counted", 1)]
    assert 2.999e9 < kernels[0]["total_ns"] < 3.1e9


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_modules_and_libraries(lab, loading):
    recording = lab.record(scenario("modules"), CUDA_MODULE_LOADING=loading).recording
    runs = {tag(run.launch): run for run in recording.runs_of("_kernel")}
    names = {n: "first_kernel" if n % 2 else "other_kernel" for n in range(1, 8)}
    assert {n: run.geometry.name for n, run in runs.items()} == names
    assert {n: run.launch.site.kernel.name for n, run in runs.items()} == names

    modules = {n: runs[n].launch.site.kernel.module for n in (1, 2, 3, 6, 7)}
    assert modules[1].hash == modules[3].hash != modules[2].hash == modules[6].hash
    first = SCENARIOS.with_name("first.cubin")
    assert (modules[1].path, modules[1].size) == (str(first), first.stat().st_size)
    for n, module in modules.items():
        load, unload = [event for event in recording.module_events if event.module is module]
        assert unload.unload and load.duration_ns > 0, f"module {n}"
        assert load.time_ns < runs[n].launch.time_ns < unload.time_ns, f"module {n}"
    libraries = [event for event in recording.module_events if event.module.library and event.module.hash]
    assert [event.unload for event in libraries] == [False, True] * 2


def test_nvtx(lab):
    recording = lab.record(scenario("nvtx")).recording
    ranges = {tag(run.launch): run.launch.range for run in recording.runs}
    assert {n: range_path(entry) for n, entry in ranges.items()} == {
        1: ["outer"],
        2: ["outer", "wide"],
        3: ["outer", "from library"],
        4: ["registered"],
        5: ["across threads"],
    }
    assert ranges[4].domain == "solver"
    spans = {span.range.text: span for span in recording.spans}
    assert {text: span.kind.removeprefix("SPAN_KIND_") for text, span in spans.items()} == {
        **dict.fromkeys(["outer", "wide", "from library", "registered"], "PUSH_POP"),
        "mark": "MARK",
        "across threads": "START_END",
    }
    assert spans["across threads"].duration_ns >= 20e6


def test_nvtx_before_cuda_starts(lab):
    (run,) = lab.record(scenario("nvtx_before_cuda"), NVTX_INJECTION64_PATH=AGENT).recording.runs
    assert range_path(run.launch.range) == ["early"]


def test_eight_threads(lab):
    recording = lab.record(scenario("threads")).recording
    assert recording.complete_report()["executions"] == 8000
    assert {tag(run.launch) for run in recording.runs} == set(range(8000))
    owners = {
        (tag(run.launch) // 1000, run.launch.site.thread, run.geometry.stream) for run in recording.runs
    }
    assert len(owners) == len({thread for _, thread, _ in owners}) == 8


def test_collectors_off(lab):
    recording = lab.record(scenario("nvtx"), TPAGENT_COLLECT="none").recording
    assert recording.complete_report()["executions"] == 5
    assert not recording.spans and not any(
        run.launch and run.launch.site.native_stack for run in recording.runs
    )
    assert not lab.record(scenario("nvtx"), TPAGENT_COLLECT="off").trace.exists()


def test_the_runs_of_a_while_node_belong_to_their_replay(lab):
    runs = lab.record(scenario("countdown")).recording.runs_of("count_down")
    assert Counter(run.launch.range.text for run in runs) == {"replay 0": 7, "replay 1": 7, "replay 2": 7}


def test_a_batch_counts_as_its_copies(lab):
    copies = lab.record(scenario("batch")).recording.report()["copies"]["host_to_device"]
    assert (copies["count"], copies["bytes"]) == (48, 48 * 1024)
