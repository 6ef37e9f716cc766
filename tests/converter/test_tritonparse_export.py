"""The fields of the export for tritonparse. test_real_tritonparse.py gives it to its consumer."""

import importlib.util
import json
import stat
import subprocess
from pathlib import Path

import pytest
from converting import LOG_PREFIX, STACK, Export, gpu_times

from support.cubins import cubin_with_ptx
from support.large_traces import write_large
from support.traces import WALL_NS, Trace, tensor
from support.views import HOSTILE_NAMES, as_valid_text

SOURCE = "@triton.jit\ndef add(x):\n    helper(x)\n"
WHOLE_FILE = "import triton\n\n" + SOURCE + "\nprint('end')\n"


def test_a_launch(trace):
    with trace.process(pid=42, rank=3, host="gpu_7.example", user="ada") as process:
        kernel = process.triton_kernel("add", parameters=["n"], constants={"n": 1}, hash="h1", num_warps=8)
        first = process.launch(kernel, 10, args=[1])
        second = process.launch(kernel, 30, args=[1], grid=[5, 2], stack=STACK, nvtx="step", function=99)
    export = Export(trace.folder)
    assert [file.name for file in export.files] == [
        f"{LOG_PREFIX}ada_rank_3_pid_42_host_gpu-7-example_.ndjson"
    ]
    assert stat.S_IMODE(export.files[0].stat().st_mode) == 0o600
    launch = export.launches[1]
    assert launch.keys() == export.launches[0].keys()
    assert (launch["pid"], launch["name"], launch["grid"], launch["function"]) == (42, "add", [5, 2, 1], 99)
    assert WALL_NS == 1_750_000_000 * 10**9 and launch["timestamp"] == "2025-06-15T15:06:40.001001Z"
    assert launch["stack"][1] == {
        "line": 12,
        "name": "main",
        "filename": "/app/train.py",
        "loc": "add[grid](x)",
    }
    assert launch["gpu_timestamps"] == [
        {"timestamp": {"start_ns": second - first, "duration_ns": 30, "correlation_id": 2}}
    ]
    assert launch["compilation_metadata"] == json.loads(kernel["module"]["triton"]["metadata_json"])
    metadata = export.payloads["add"]["metadata"]
    assert (metadata["hash"], metadata["num_warps"], metadata["src_constants"]) == ("h1", 8, {"(0,)": 1})
    assert [metadata[f"gpu_{name}"] for name in ("count", "total_ns", "median_ns", "p99_ns")] == [
        2,
        40,
        10,
        30,
    ]


def test_the_logical_grid_counts_clusters(trace):
    with trace.process() as process:
        process.launch(process.triton_kernel("pair", num_ctas=2), grid=[8, 3], cluster=[2])
        process.launch(process.kernel("cuda_pair"), grid=[8, 3], cluster=[2])
    assert [launch["grid"] for launch in Export(trace.folder).launches] == [[4, 3, 1], [8, 3, 1]]


def test_kernels_that_share_arguments_keep_their_own_names(trace):
    with trace.process() as process:
        for name in "abab":
            process.launch(process.triton_kernel(name, parameters=[name]), args=[5])
    assert ["".join(launch["extracted_args"]) for launch in Export(trace.folder).launches] == list("abab")


def test_unobserved_arguments_and_times_are_absent_with_the_reason(trace):
    with trace.process() as process:
        kernel = process.triton_kernel("add", parameters=["x", "y"])
        process.launch(kernel, args="the pointer differs")
        process.launch(kernel, args=[1])
        process.launch(kernel, None)
    export = Export(trace.folder)
    assert export.launches[0]["extracted_args"] == {"_note": {"type": "str", "value": "the pointer differs"}}
    assert all(list(launch["extracted_args"]) == ["_note"] for launch in export.launches)
    assert gpu_times(export.launches[2]) == {"correlation_id": 3}
    metadata = export.payloads["add"]["metadata"]
    assert (metadata["gpu_count"], metadata["gpu_untimed"]) == (
        2,
        1,
    ) and "without GPU times: 1" in export.stderr


def test_a_replayed_kernel_has_its_capture_and_refers_to_its_replay(trace):
    with trace.process() as process:
        kernel = process.triton_kernel("add", parameters=["x"])
        process.launch(kernel, args=[tensor([1])])
        node = process.capture(kernel, stack=STACK, args=[tensor([9])], nvtx="capture")
        replay = process.replay(
            [node], graph=4, stack=[("/app/serve.py", 5, "decode", "g.replay()")], nvtx="serve"
        )
    plain, replayed = Export(trace.folder).launches
    assert (plain["graph_id"], plain["replay_stack"]) == (0, []) and plain.keys() == replayed.keys()
    assert (replayed["extracted_args"]["x"]["shape"], replayed["stack"][-1]["line"]) == ([9], 12)
    assert (replayed["graph_id"], gpu_times(replayed)["correlation_id"]) == (4, replay)
    assert (replayed["nvtx"], replayed["replay_nvtx"]) == (["capture"], ["serve"])
    assert replayed["replay_stack"][0]["loc"] == "g.replay()"


def test_all_keeps_a_capture_that_was_never_replayed(trace):
    with trace.process() as process:
        kernel = process.triton_kernel("add", parameters=["x"], num_ctas=2)
        node = process.capture(kernel, args=[tensor([1])], grid=[2])
        process.capture(kernel, stack=STACK, args=[tensor([9])], grid=[6])
        process.rotate()
        process.replay([node])
    captured, replayed = Export(trace.folder, "--all").launches
    assert (captured["captured_only"], replayed["captured_only"]) == (True, False)
    assert (captured["extracted_args"]["x"]["shape"], captured["grid"]) == ([9], [3, 1, 1])
    assert captured["stack"][-1]["line"] == 12 and "duration_ns" not in gpu_times(captured)
    assert len(Export(trace.folder).launches) == 1


def test_other_kernels_get_a_stable_compilation_and_their_native_stack(tmp_path):
    hashes = set()
    for name in "ab":
        with Trace(tmp_path / name).process() as process:
            kernel = process.kernel("_ZN2at4fillIfEEvPT_", hash=name)
            process.launch(kernel, native=[("main", "/app/a.out", 16), ("_Z2goi", "/lib/libk.so", 32)])
        export = Export(tmp_path / name, folder=tmp_path / f"{name}-logs")
        name = "void at::fill<float>(float*)"
        payload, launch = export.payloads[name], export.launches[0]
        assert payload["metadata"]["backend_name"] == "cuda" and "python_source" not in payload
        assert list(payload["file_path"]) == list(payload["file_content"]) == [f"{name}.ptx"]
        assert [frame["name"] for frame in launch["stack"]] == ["main", "go(int)"]
        assert launch["native_stack"] == ["main (a.out+0x10)", "go (libk.so+0x20)"]
        hashes |= {payload["metadata"]["hash"], launch["compilation_metadata"]["hash"]}
    assert len(hashes) == 1


def test_very_long_names_are_cut_and_stay_distinct(trace):
    symbols = ["k" * 5000 + end for end in "ab"]
    with trace.process() as process:
        for symbol in symbols:
            process.launch(process.kernel(symbol))
    export = Export(trace.folder)
    assert [payload["metadata"]["symbol"] for payload in export.payloads.values()] == symbols
    for launch in export.launches:
        assert len(launch["name"]) < 4096
        assert list(export.payloads[launch["name"]]["file_path"]) == ["k" * 200 + ".ptx"]


def test_without_python_ir_comes_from_beside_the_cubin_or_from_within(trace):
    with trace.process() as process:
        metadata = json.dumps({"name": "aot", "hash": "h2", "num_warps": 2}, indent=1)
        process.launch(
            process.kernel("aot", files={"x.y.ttir": "module {}", "x.y.json": metadata, "x.y.ptx": "beside"})
        )
        process.launch(process.kernel("alone", files={"m.cubin": cubin_with_ptx(".version 8.0\n\nret;\n")}))
    payloads = Export(trace.folder).payloads
    assert payloads["aot"]["file_content"] == {
        "aot.ttir": "module {}",
        "aot.json": metadata,
        "aot.ptx": "beside",
    }
    assert (payloads["aot"]["metadata"]["hash"], payloads["aot"]["metadata"]["num_warps"]) == ("h2", 2)
    assert payloads["alone"]["file_content"] == {"alone.ptx": ".version 8.0\n\nret;\n"}


def test_huge_ir_and_malformed_facts_become_notes(trace):
    with trace.process() as process:
        kernel = process.triton_kernel(
            "add", files={"add.llir": "x" * (11 << 20)}, parameters=["x"], notes=["Why."]
        )
        kernel["module"]["triton"] |= {"metadata_json": '{"cut', "pt_info_json": "[NaN"}
        process.launch(kernel, args=[{"json": "}{"}])
    export = Export(trace.folder)
    payload = export.payloads["add"]
    assert payload["file_content"]["add.llir"] == f"<file too large: {11 << 20} bytes>"
    assert (
        len(payload["metadata"]["notes"]) == 3
        and payload["metadata"]["hash"] == kernel["module"]["triton"]["hash"]
    )
    assert export.launches[0]["extracted_args"]["x"]["type"] == "unknown"


def record_sources(trace, **header):
    with trace.process(**header) as process:
        sources = {"/app/kernels.py": WHOLE_FILE, "/app/lib/helpers.py": "def helper(x): pass\n"}
        process.launch(process.triton_kernel("add", source=SOURCE, source_line=3, source_files=sources))


FULL = {"TRITON_FULL_PYTHON_SOURCE": "1"}


@pytest.mark.parametrize(
    ("recorded", "exporting", "flags", "is_whole"),
    [
        ({}, {}, [], False),
        (FULL, {}, [], True),
        ({}, FULL, [], True),
        ({}, {}, ["--full-source"], True),
        (FULL, {"TRITON_FULL_PYTHON_SOURCE": "0"}, [], False),
        (FULL | {"TRITON_MAX_SOURCE_SIZE": "10"}, {}, [], False),
        (FULL, {"TRITON_MAX_SOURCE_SIZE": "10"}, ["--max-source-size", "1kb"], True),
    ],
)
def test_python_source(trace, recorded, exporting, flags, is_whole):
    record_sources(trace, environment=recorded)
    function = {"file_path": "/app/kernels.py", "start_line": 3, "end_line": 5, "code": SOURCE}
    whole = {
        "start_line": 1,
        "end_line": 8,
        "code": WHOLE_FILE,
        "function_start_line": 3,
        "function_end_line": 5,
    }
    source = Export(trace.folder, *flags, env=exporting).payloads["add"]["python_source"]
    assert source == (function | whole if is_whole else function)


def test_the_files_of_helpers_are_kept(trace):
    record_sources(trace)
    export = Export(trace.folder)
    own, helper = export.payloads["add"]["source_files"]
    assert (export.folder / own["copy"]).read_text() == WHOLE_FILE
    assert (
        (export.folder / "sources/app/lib/helpers.py").read_text()
        == helper["code"]
        == "def helper(x): pass\n"
    )


@pytest.mark.parametrize(
    ("recorded", "exporting", "flags"),
    [
        ({"TRITON_TRACE_GZIP": "1"}, {}, []),
        ({}, {"TRITON_TRACE_COMPRESSION": "gzip"}, []),
        ({}, {}, ["--gzip"]),
    ],
)
def test_gzip_replaces_an_earlier_plain_export(trace, recorded, exporting, flags):
    record_sources(trace, environment=recorded)
    plain = Export(trace.folder, env={"TRITON_TRACE_GZIP": "0"})
    packed = Export(trace.folder, *flags, env=exporting)
    (file,) = packed.files
    assert file.name.endswith("_.bin.ndjson") and file.read_bytes()[:2] == b"\x1f\x8b"
    assert plain.files[0].name.endswith("_.ndjson") and packed.events == plain.events


def test_logs_that_others_wrote_are_kept_with_a_warning(trace, tmp_path):
    record_sources(trace)
    theirs = tmp_path / "logs" / f"{LOG_PREFIX}user_rank_none_pid_1_host_h_.ndjson"
    theirs.parent.mkdir()
    theirs.write_text('{"event_type": "other"}\n')
    assert "also holds 1 other log" in Export(trace.folder).stderr and theirs.exists()


def test_each_rank_has_one_file_whose_statistics_cover_its_processes(trace):
    for rank, duration in [(0, 10), (1, 200), (0, 3000), (-1, 7)]:
        with trace.process(rank=rank, run="r") as process:
            process.launch(process.triton_kernel("add"), duration)
            process.triton_kernel("never_launched")
    export = Export(trace.folder)
    assert [file.name.split("_rank_")[1].split("_")[0] for file in export.files] == ["0", "1", "none"]
    totals = [event["payload"]["metadata"]["gpu_total_ns"] for event in export.compilations]
    assert totals == [3010, 0, 200, 0, 7, 0]


def test_the_default_keeps_the_slowest_and_the_distinct(trace):
    with trace.process() as process:
        kernel = process.triton_kernel("add", parameters=["x"])
        for number in range(3000):
            stack = [("/app/rare.py", 1, "once")] if number == 1111 else STACK
            argument = tensor([77 if number == 2222 else 8], data_ptr=number)
            process.launch(kernel, 10**6 if number == 1777 else 100, stack=stack, args=[argument])
            if number % 1000 == 500:
                process.rotate()
    export = Export(trace.folder, "--launches", "20")
    kept = [gpu_times(launch)["correlation_id"] - 1 for launch in export.launches]
    assert len(kept) == 20 and {0, 1111, 1777, 2222, 2999} <= set(kept)
    assert max(after - before for before, after in zip(kept, kept[1:], strict=False)) < 300
    metadata = export.payloads["add"]["metadata"]
    assert (metadata["gpu_count"], metadata["gpu_total_ns"]) == (3000, 2999 * 100 + 10**6)
    assert metadata["launches_left_out"] == 2980 and "left out 2980 of 3000" in export.stderr
    assert len(Export(trace.folder, "--all").launches) == 3000


@pytest.mark.plain_build
def test_many_kernels_share_one_bound(tmp_path):
    write_large(tmp_path / "trace", 100_000, kernels=400)
    export = Export(tmp_path / "trace")
    assert len(export.compilations) == 400 and 18_000 < len(export.launches) <= 20_000


def test_any_name_gives_valid_json(trace):
    with trace.process() as process:
        for name in HOSTILE_NAMES:
            process.launch(process.kernel(name), stack=[(name, 1, name, name)], nvtx=name)
    export = Export(trace.folder)
    for name, launch in zip(map(as_valid_text, HOSTILE_NAMES), export.launches, strict=True):
        assert launch["name"] == launch["stack"][0]["filename"] == launch["nvtx"][0] == name
        assert all(key.count(".") == 1 for key in export.payloads[name]["file_content"])


PTX = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry add()\n{\nret;\n}\n"


def test_sass_and_ptx_of_a_real_cubin(trace, tmp_path):
    tools = Path(importlib.util.find_spec("triton").origin).parent / "backends" / "nvidia" / "bin"
    (tmp_path / "add.ptx").write_text(PTX.replace("ret;", ".loc 1 4 0\nret;") + '.file 1 "kernels.py"\n')
    subprocess.run(
        [tools / "ptxas", "-lineinfo", "-arch=sm_90", "add.ptx", "-o", "add.cubin"], cwd=tmp_path, check=True
    )
    with trace.process(environment={"TRITONPARSE_DUMP_SASS": "1"}) as process:
        process.launch(
            process.triton_kernel("add", files={"add.cubin": (tmp_path / "add.cubin").read_bytes()})
        )

    contents = Export(trace.folder, env={"TRITON_NVDISASM_PATH": tools / "nvdisasm"}).payloads["add"][
        "file_content"
    ]
    assert contents["add.sass"].startswith("Function:add\n") and "EXIT" in contents["add.sass"]
    assert ".visible .entry add()\n" in contents["add.ptx"]
    export = Export(trace.folder, env={"PATH": "", "CUDA_HOME": tmp_path})
    assert (
        "add.sass" not in export.payloads["add"]["file_content"] and "nvdisasm was not found" in export.stderr
    )


def test_a_choice_before_a_capture_is_written_once_and_a_damaged_one_is_named(trace):
    with trace.process() as process:
        kernel = process.triton_kernel("tuned")
        node = process.capture(kernel, stack=STACK)
        choice = {"thread": 1, "launch_ns": process.now_ns, "autotune_json": '{"cache_hit": true}'}
        process.add("launch_inputs", choice)
        process.replay([node])
        process.replay([node])
        correlation = process.call(kernel)
        process.add("launch_inputs", choice | {"launch_ns": process.now_ns, "autotune_json": '{"cache'})
        process.execute("tuned", 10, correlation=correlation)
    export = Export(trace.folder)
    (event,) = (event for event in export.events if event["event_type"] == "autotune")
    assert (event["cache_hit"], event["stack"]) == (True, export.launches[0]["stack"])
    assert "left out an autotuner's choice" in export.stderr and len(export.launches) == 3
