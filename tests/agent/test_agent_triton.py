"""Real Triton, in its oldest, installed and newest version, compiles and launches on the fake driver.

Tests that start PyTorch just for themselves are too slow for the sanitizer builds.
"""

import json
import os
from pathlib import Path

import pytest
from agent_harness import ANY, PROGRAMS, read_events, tpagent, tritonparse_events, verified

from support import fake

VERIFY = {"TPAGENT_VERIFY": 1, "TPAGENT_LOG": "info", "warnings": ANY}
IR_KINDS = {".ttir", ".ttgir", ".llir", ".ptx", ".json", ".cubin"}


@pytest.fixture(
    scope="module", params=[pytest.param("OLD", marks=pytest.mark.plain_build), "installed", "NEW"]
)
def triton(request):
    """The variables that choose the version."""
    if request.param == "installed":
        return {}
    name = f"TPAGENT_TEST_{request.param}_TRITON"
    if not os.environ.get(name):
        pytest.skip(f"{name} does not name a folder with that Triton")
    return {"PYTHONPATH": os.environ[name]}


@pytest.fixture(scope="module")
def tour(record_python, triton):
    return with_events(record_python("triton_tour.py", output=ANY, **VERIFY, **triton))


@pytest.fixture(scope="module")
def bad_input(record_python, triton, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    return with_events(record_python("triton_bad_input.py", scratch, output=ANY, warnings=ANY, **triton))


def with_events(trace):
    trace.events = tritonparse_events(trace.folder)
    # A captured launch that no replay ran is exported too, without times.
    runs = [event for event in trace.events["launch"] if "start_ns" in timing(event)]
    trace.launch_events = sorted(runs, key=lambda event: timing(event)["start_ns"])
    return trace


def launches_of(tour, scenario):
    if scenario not in tour.printed_json and scenario in ("tuples", "tensor_tuples", "descriptors"):
        pytest.skip(f"this Triton takes no {scenario}")
    return tour.printed_json[scenario]


def timing(launch):
    return launch["gpu_timestamps"][0]["timestamp"]


def module_of(run):
    return run.origin.site.kernel.module


def python_functions(site):
    return [location.function for location in site.python_stack.locations]


@pytest.mark.parametrize(
    "scenario",
    [
        "scalars",
        "constants",
        "tuples",
        "keywords",
        "heuristics",
        "tensors",
        "dtypes",
        "descriptors",
        "same_address",
    ],
)
def test_arguments_equal_what_tritonparse_would_write(tour, scenario):
    for expected in launches_of(tour, scenario):
        launch = tour.launch_events[expected["number"]]
        assert launch["extracted_args"] == expected["arguments"]
        assert list(launch["extracted_args"]) == list(expected["arguments"])
        assert launch["compilation_metadata"]["hash"] == expected["hash"]


def test_a_tuple_that_holds_tensors_lists_its_elements(tour):
    for expected in launches_of(tour, "tensor_tuples"):
        arguments = tour.launch_events[expected["number"]]["extracted_args"]
        assert (arguments["mixed"]["type"], arguments["mixed"]["elements"]) == ("tuple", expected["elements"])
        assert arguments["out"] == expected["arguments"]["out"]


def test_no_fact_is_missing(tour):
    assert [line for line in tour.warnings if "missing" in line] == []
    # An updated graph's node may have no known module.
    payloads = [event["payload"] for event in tour.events["compilation"] if event["stack"]]
    assert len(payloads) > 15
    for payload in payloads:
        name = payload["metadata"]["name"]
        assert "notes" not in payload["metadata"]
        assert payload["metadata"].keys() >= {"num_warps", "num_stages", "src_attrs", "src_constants", "env"}
        assert " object>" not in json.dumps(payload["metadata"])
        assert f".entry {name}" in payload["file_content"][f"{name}.ptx"]
        assert f"tt.func public @{name}" in payload["file_content"][f"{name}.ttir"]
        assert f"def {name}(" in payload["python_source"]["code"]


def test_trials_stay_out_of_the_gpu_statistics(tour):
    configs = [event["payload"]["metadata"] for event in tour.events["compilation"]]
    counts = {
        config["num_warps"]: (config["gpu_count"], config["autotune_count"], config["gpu_untimed"])
        for config in configs
        if config["name"] == "tuned"
    }
    assert counts == {1: (0, 3, 0), 2: (2, 3, 0), 4: (0, 3, 0)}


def test_every_launch_is_recorded_once(tour):
    assert tour.complete_report()["executions"] == len(tour.launch_events) == tour.printed_json["runs"]


def test_the_fast_paths_are_taken_and_equal_the_slow_ones(tour):
    stacks, argument_sets = verified(tour)
    assert min(stacks, argument_sets) > 800


def test_the_grid_is_the_logical_one_with_clusters(tour):
    number = tour.printed_json["clusters"][0]["number"]
    assert tour.launch_events[number]["grid"] == [3, 2, 1]
    assert (tour.runs[number].geometry.grid, tour.runs[number].geometry.cluster) == ([6, 2, 1], [2, 1, 1])


def test_autotuning_launches_are_told_from_real_ones(tour):
    runs = tour.runs_of("tuned")
    assert [run.launch.site.python_stack.autotuning for run in runs] == [True] * 9 + [False] * 2
    assert [run.launch.arguments.values[2].integer for run in runs] == [32] * 3 + [64] * 3 + [128] * 3 + [
        64
    ] * 2
    assert len({module_of(run).triton.hash for run in runs}) == 3
    assert (
        json.loads(module_of(runs[-1]).triton.metadata_json)["num_warps"] == tour.printed_json["winner"] == 2
    )
    assert tour.totals.warm_up_end_ns >= runs[8].launch.time_ns


@pytest.mark.plain_build
def test_each_choice_of_the_autotuner_is_exported_once_as_triton_had_it(record_python, triton, tmp_path):
    trace = record_python("triton_autotune.py", tmp_path, output=ANY, **triton)
    events, choices = tritonparse_events(trace.folder)["autotune"], trace.printed_json["choices"]
    assert [{key: event[key] for key in choices[0]} for event in events] == choices


def test_tritonparse_joins_a_choice_to_its_trials(tour, tmp_path):
    from tritonparse.parse.trace_processor import parse_single_file
    from tritonparse.validation.json_validator import validate_trace_file

    tpagent("export", tour.folder, "-o", tmp_path / "logs", "--launches", "4")
    (log,) = (tmp_path / "logs").glob("*.ndjson")
    assert validate_trace_file(str(log))["errors"] == []
    parse_single_file(str(log), str(tmp_path / "parsed"))
    (analysis,) = read_events(tmp_path / "parsed")["autotune_analysis"]
    result = analysis["autotune_result"]
    assert result["best_config"].startswith("BLOCK: 64, num_warps: 2,")
    assert list(result["configs_timings"].values()) == [[3.0] * 3, [1.0] * 3, [2.0] * 3]


def test_a_replayed_kernel_has_the_arguments_of_its_capture_and_never_stale_ones(tour):
    def arguments(run):
        values = run.node.arguments.values if run.node.arguments else []
        return (values[1].tensor.shape, values[4].real) if values else None

    first, second, *updated = (arguments(run) for run in tour.runs if run.node)
    assert first == second == ([4, 1024], 2.0)
    assert updated in ([([2, 2048], 5.0)] * 2, [None] * 2)


def test_eight_threads_keep_their_own_stacks_and_arguments(tour):
    runs = [
        run
        for run in tour.runs_of("constants")
        if not run.node and run.launch.arguments.values[0].text == "thread"
    ]
    assert sorted(run.launch.arguments.values[4].real for run in runs) == [
        number * 1000 + i + 0.5 for number in range(8) for i in range(100)
    ]
    for run in runs:
        values, number = run.launch.arguments.values, run.geometry.grid[0] - 1
        assert (values[1].tensor.shape, values[2].integer, values[4].real // 1000) == (
            [number + 1],
            number % 2,
            number,
        )
        assert ("on_odd_thread" in python_functions(run.launch.site)) == bool(number % 2)


def test_the_source_has_its_true_lines_and_its_helpers_files(tour):
    facts = module_of(tour.runs_of("with_helper")[0]).triton
    lines = (PROGRAMS / "triton_kernels.py").read_text().splitlines(keepends=True)
    assert facts.source.startswith("@triton.heuristics")
    assert facts.source == "".join(lines[facts.source_line - 1 :][:4])
    assert (facts.name, facts.parameters) == ("with_helper", ["out", "n", "BLOCK"])
    files = {Path(file.path).name: tour.content(file) for file in facts.source_files}
    assert next(iter(files)) == "triton_kernels.py"
    for name in ("triton_kernels.py", "triton_helpers.py"):
        assert files[name] == (PROGRAMS / name).read_bytes()


@pytest.mark.plain_build
def test_cold_and_warm_caches_give_the_same_ir(record_python, triton, tmp_path):
    stored = []
    for _ in ("cold", "warm"):
        trace = record_python("triton_basic.py", output=ANY, TRITON_CACHE_DIR=tmp_path, **triton)
        module = module_of(trace.runs[0])
        assert module.triton.hash == trace.printed_json["basic"][0]["hash"]
        assert (module.triton.notes, trace.printed_json["hooks"]) == ([], [])
        assert {Path(file.name).suffix for file in module.files} >= IR_KINDS
        for file in module.files:
            (cached,) = (path.read_bytes() for path in tmp_path.glob(f"*/{file.name}"))
            same = json.loads if file.name.endswith(".json") else bytes
            assert same(trace.content(file)) == same(cached)
        stored.append((module.triton, module.files))
    assert stored[0] == stored[1]


@pytest.mark.parametrize("without", ["python", "args", "ir"])
@pytest.mark.plain_build
def test_each_collector_can_be_switched_off_alone(record_python, without):
    trace = record_python("triton_basic.py", output=ANY, TPAGENT_COLLECT=f"-{without}")
    for run in trace.runs:
        assert bool(run.launch.site.python_stack) == (without != "python")
        assert bool(run.launch.arguments and run.launch.arguments.values) == (without != "args")
        assert any(file.blob for file in module_of(run).files) == (without != "ir")
    assert len(trace.runs) == 3


@pytest.mark.plain_build
def test_tritonparses_own_tracer_reports_the_same_beside_the_agent(record_python, tmp_path):
    def essentials(events):
        for launch in events["launch"]:
            del launch["extracted_args"]["out"]["data_ptr"]
        launches = [(event["name"], event["extracted_args"], event["stack"][0]) for event in events["launch"]]
        return launches, [event["payload"]["file_content"] for event in events["compilation"]]

    alone = fake.run_python([PROGRAMS / "triton_basic.py", tmp_path / "alone"])
    assert alone.returncode == 0, alone.stderr
    trace = record_python("triton_basic.py", tmp_path / "beside", output=ANY)
    theirs = essentials(read_events(tmp_path / "alone"))
    assert len(theirs[0]) == 3
    assert essentials(read_events(tmp_path / "beside")) == theirs
    assert essentials(tritonparse_events(trace.folder))[0] == theirs[0]


@pytest.mark.parametrize("arguments", [[], ["viz"]], ids=["interpreter", "triton-viz"])
@pytest.mark.plain_build
def test_interpreted_kernels_run_unchanged(record_python, arguments):
    variables = {} if arguments else {"TRITON_INTERPRET": 1}
    alone = fake.run_python([PROGRAMS / "triton_interpreted.py", *arguments], None, variables)
    trace = record_python("triton_interpreted.py", *arguments, output=alone.stdout.splitlines(), **variables)
    assert trace.printed_json["out"] == [1, 2, 3, 4]
    assert ("Store" in trace.printed_json["records"]) == bool(arguments)
    assert [run.geometry.name for run in trace.runs] == ["native"]


def arguments_in(trace, scenario):
    return [
        trace.launch_events[number]["extracted_args"] for number in trace.printed_json["numbers"][scenario]
    ]


@pytest.mark.parametrize(("scenario", "type_name"), [("foreign", "Foreign"), ("raising", "Raising")])
def test_an_unknown_or_raising_object_costs_only_its_own_field(bad_input, scenario, type_name):
    for arguments in arguments_in(bad_input, scenario):
        assert (arguments["first"]["type"], arguments["second"]["shape"]) == (type_name, [64])


def test_a_pointer_that_differs_from_the_drivers_is_never_reported(bad_input):
    for arguments in arguments_in(bad_input, "misleading"):
        if "_note" not in arguments:
            assert int(arguments["first"]["data_ptr"], 16) == int(arguments["second"]["data_ptr"], 16) + 64


def test_a_float_that_json_lacks_is_written_as_text(bad_input):
    assert [arguments["value"]["value"].lower() for arguments in arguments_in(bad_input, "nan")] == [
        "nan"
    ] * 2


def test_signals_that_arrive_while_the_agent_reads_reach_the_program(bad_input):
    assert bad_input.printed_json["raised"] == ["KeyboardInterrupt()"] * 2 + ["SystemExit(3)"] * 2


def test_garbage_collection_stays_as_the_program_set_it(bad_input):
    assert bad_input.printed_json["gc"] is False


def test_a_source_file_that_changed_after_import_is_kept_as_it_was_compiled(bad_input):
    facts = module_of(bad_input.runs_of("edited")[0]).triton
    assert (facts.source, facts.source_line) == ("@triton.jit\ndef edited(out):\n    pass\n", 4)
    assert [bad_input.content(file) for file in facts.source_files] == [
        b"import triton\n\n\n" + facts.source.encode()
    ]


def test_a_source_file_that_is_lost_costs_only_that_file_and_one_warning(bad_input):
    for run in bad_input.runs_of("forgotten"):
        facts = module_of(run).triton
        assert facts.source.endswith("def forgotten(out):\n    pass\n")
        assert [(file.blob, file.note) for file in facts.source_files] == [
            ("", "the file changed after it was imported")
        ]
    assert len({module_of(run).triton.hash for run in bad_input.runs_of("forgotten")}) == 2
    assert sum("the file changed" in line for line in bad_input.warnings) == 1


def test_a_deleted_cache_folder_costs_at_most_the_ir(bad_input):
    module = module_of(bad_input.runs[bad_input.printed_json["numbers"]["no_cache"][0]])
    assert (module.triton.name, len(module.triton.hash)) == ("fill", 64)
    assert module.files or module.triton.notes
    assert all(file.blob or file.note for file in module.files)
    assert arguments_in(bad_input, "no_cache")[1]["BLOCK"] == {"type": "int", "value": 64}


def test_a_cubin_loaded_without_python_keeps_its_embedded_ptx(tour, record, tmp_path):
    (cubin,) = (file for file in module_of(tour.runs_of("tuned")[0]).files if file.name.endswith(".cubin"))
    (tmp_path / "alone.bin").write_bytes(tour.content(cubin))
    trace = record(
        "module m path=alone.bin how=data; kernel tuned module=m; launch tuned extra=1; sync",
        TPAGENT_COLLECT="ir",
    )
    (compilation,) = tritonparse_events(trace.folder)["compilation"]
    assert ".entry tuned" in compilation["payload"]["file_content"]["tuned.ptx"]


@pytest.fixture(scope="module")
def inductor(record_python):
    return record_python("inductor_launchers.py", output=ANY, **VERIFY)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("triton_poi_static", "StaticTritonCompileResult"), ("triton_poi_ordinary", "TritonCompileResult")],
)
def test_inductors_launchers_give_facts_and_arguments(inductor, name, kind):
    assert inductor.printed_json[name]["kind"] == kind
    runs = inductor.runs_of(name)
    assert [run.launch.site.python_stack.autotuning for run in runs] == [True] * 2 + [False] * 3
    assert [module_of(run).triton.hash for run in runs[:2]] == inductor.printed_json[name]["hashes"]
    for run, rows, block in zip(runs, [2, 2, 2, 2, 5], [64, 128, 64, 64, 64], strict=True):
        module = module_of(run)
        source, target, *numbers = run.launch.arguments.values
        assert module.triton.parameters == ["in_ptr0", "out_ptr0", "ks0", "xnumel", "XBLOCK"]
        assert (source.tensor.dtype, source.tensor.shape, target.tensor.stride) == (
            "torch.float16",
            [rows, 100],
            [1, rows],
        )
        assert [value.integer for value in numbers] == [2**40, rows * 100, block]
        assert json.loads(module.triton.pt_info_json) == {"frame_id": 3, "frame_compile_id": 1}
        assert f"def {name}(" in module.triton.source
        assert {Path(file.name).suffix for file in module.files if file.blob} >= IR_KINDS
    assert verified(inductor)[1] > 0
