"""Gives exports to tritonparse itself: the installed one, and 0.1.1 from $TPAGENT_TEST_OLD_TRITONPARSE."""

import json
import os
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from converting import STACK, Export, read_events

from support import SAMPLE
from support.command import tpagent
from support.traces import Trace, tensor

AUTOTUNER = "/site-packages/triton/runtime/autotuner.py"
TUNED = [*STACK, (AUTOTUNER, 240, "run", "")]
BENCHMARK = [*TUNED, (AUTOTUNER, 160, "_bench", "")]
SOURCE = "@triton.jit\ndef scale(x, n, BLOCK: tl.constexpr):\n    tl.store(x, twice(tl.load(x)))\n"
FILES = {
    "/app/scaling.py": "import triton\nimport triton.language as tl\nfrom doubling import twice\n" + SOURCE,
    "/app/doubling.py": "import triton\n@triton.jit\ndef twice(x):\n    return 2 * x\n",
}
PARSE = """
import sys
try:
    from tritonparse.parse.utils import unified_parse
except ImportError:
    from tritonparse.utils import unified_parse
unified_parse(sys.argv[1], out=sys.argv[2], overwrite=True)
"""


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    trace = Trace(tmp_path_factory.mktemp("real") / "trace")
    with trace.process(rank=0) as process:
        facts = {"parameters": ["x", "n", "BLOCK"], "source": SOURCE, "source_line": 4, "source_files": FILES}
        configs = {}
        for block, warps in [(64, 2), (128, 4), (256, 8)]:
            options = {"constants": {"BLOCK": block}, "num_warps": warps, "hash": f"hash{block}"}
            configs[block] = process.triton_kernel("scale", load_stack=BENCHMARK, **facts, **options)
            for _ in range(3):
                process.launch(configs[block], stack=BENCHMARK, args=[tensor([9]), 9, block], autotuning=True)
        for size in range(1, 300):
            process.launch(
                configs[128], 100 + size, stack=TUNED, args=[tensor([size]), size, 128], grid=[size]
            )
        process.replay(
            [process.capture(configs[128], stack=STACK, args=[tensor([5, 7]), 35, 128])], stack=STACK
        )
        process.capture(configs[128], stack=STACK, args=[tensor([3, 7]), 21, 128])
        process.launch(configs[128], None, args="not observed")
        process.launch(process.kernel("_ZN2at4fillIfEEvPT_"), native=[("main", "/app/a.out", 16)])
        process.execute("orphan", 5)
    return trace.folder


def parse(export, version="installed"):
    environment = dict(os.environ)
    if version == "0.1.1":
        old = os.environ.get("TPAGENT_TEST_OLD_TRITONPARSE")
        if not old:
            pytest.skip("TPAGENT_TEST_OLD_TRITONPARSE is not set; tests/run sets it")
        environment["PYTHONPATH"] = old
    out = export.folder.parent / "parsed"
    result = subprocess.run(
        [sys.executable, "-c", PARSE, export.folder, out], env=environment, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()
    return sorted(out.rglob("*.ndjson.gz"))


def count_by_hash(events):
    return Counter(
        event["compilation_metadata"]["hash"] for event in events if event["event_type"] == "launch"
    )


@pytest.mark.parametrize("version", ["installed", "0.1.1"])
@pytest.mark.parametrize(
    ("source", "flags"), [("synthetic", ["--all"]), ("synthetic", ["--gzip"]), ("sample", ["--all"])]
)
def test_the_parser_keeps_every_kernel_and_launch(synthetic, tmp_path, version, source, flags):
    from tritonparse.validation.json_validator import validate_trace_file

    export = Export(SAMPLE if source == "sample" else synthetic, *flags, folder=tmp_path / "logs")
    files = parse(export, version)
    parsed = read_events(files)
    assert export.launches and count_by_hash(parsed) == count_by_hash(export.launches)
    assert sum(event["event_type"] == "compilation" for event in parsed) == len(export.compilations)
    for file in export.files + (files if version == "installed" else []):
        assert validate_trace_file(str(file))["errors"] == []
    # The layout of the GPU times keeps them out of the launch diff, which would otherwise list every one.
    diffs = [event["diffs"] for event in parsed if event["event_type"] == "launch_diff" and event["diffs"]]
    assert diffs and all(diff["gpu_timestamps"]["diff_type"] == "summary" for diff in diffs)


@pytest.mark.parametrize("flags", [["--all"], ["--launches", "4"]])
def test_the_autotune_analysis_names_the_winner(synthetic, tmp_path, flags):
    parsed = read_events(parse(Export(synthetic, *flags, folder=tmp_path / "logs")))
    (analysis,) = [event for event in parsed if event["event_type"] == "autotune_analysis"]
    assert analysis["winner_compilation_hash"] == "hash128"
    assert analysis["compilation_analysis"]["compilation_hashes"] == ["hash64", "hash128", "hash256"]
    for launch in (event for event in parsed if event["event_type"] == "launch"):
        assert launch["autotune_benchmark"] == (launch.get("autotune_launch_type") == "benchmark")


def test_the_sample_maps_its_ir_to_its_source(tmp_path):
    export = Export(SAMPLE, "--all", folder=tmp_path / "logs")
    payloads = [
        event["payload"] for event in read_events(parse(export)) if event["event_type"] == "compilation"
    ]
    triton = [payload for payload in payloads if "python_source" in payload]
    assert {"axpy", "transpose"} < {payload["metadata"]["name"] for payload in triton} and len(triton) < len(
        payloads
    )
    for payload in triton:
        source, mappings = payload["python_source"], payload["source_mappings"]
        assert mappings["ttir"] and mappings["ttgir"] and mappings["ptx"]
        assert any(source["start_line"] <= int(line) <= source["end_line"] for line in mappings["python"])
    assert len(export.launches) == json.loads(tpagent("report", SAMPLE, "--json").stdout)["executions"]


@pytest.mark.plain_build
def test_arguments_equal_what_the_tracer_writes(trace):
    import torch
    from tritonparse.structured_logging import convert, extract_arg_info

    base = torch.zeros(6, 8, dtype=torch.float16)
    tensors = [base, base.t(), base[2:, ::2], base[:0], base[3, 4], base[:1].t(), base[:1].expand(3, 8)]
    tensors += [base[:, :1], base.t()[:0], base.to(torch.float8_e4m3fn)]
    scalars = [0, -(2**63), 2**64 - 1, True, None, "", "né😀", 2.0, 0.1, -0.0, 1e300, 5e-324]
    scalars += [float("nan"), float("inf"), float("-inf"), (), (1,), (1, -2), tuple(range(100))]

    def recorded(value):
        if not isinstance(value, torch.Tensor):
            return value
        fields = {"device": "cpu", "element_size": value.element_size(), "data_ptr": value.data_ptr()}
        dtype = str(value.dtype).removeprefix("torch.")
        return tensor(
            list(value.shape), dtype, list(value.stride()), storage_offset=value.storage_offset(), **fields
        )

    values = {f"p{number}": value for number, value in enumerate(tensors + scalars)}
    with trace.process() as process:
        process.launch(
            process.triton_kernel("k", parameters=values), args=list(map(recorded, values.values()))
        )
    ours = Export(trace.folder).launches[0]["extracted_args"]
    assert json.dumps(ours) == json.dumps(convert(extract_arg_info(values)))


@pytest.mark.plain_build
def test_info_and_diff(synthetic, tmp_path):
    def command(*arguments):
        line = [sys.executable, "-m", "tritonparse", *arguments]
        result = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    (parsed,) = parse(Export(synthetic, "--all", folder=tmp_path / "logs"))
    listing = command("info", parsed)
    assert "scale" in listing and "at::fill" in listing
    assert "num_warps" in command("diff", parsed, "--events", "0,1")


@pytest.mark.plain_build
def test_a_replayed_launch_is_reproduced_from_the_export_alone(synthetic, tmp_path, monkeypatch):
    from tritonparse.reproducer.orchestrator import reproduce

    export = Export(synthetic, "--all", folder=tmp_path / "logs")
    replayed = next(line for line, event in enumerate(export.events) if event.get("graph_id"))
    made = reproduce(str(export.files[0]), replayed, str(tmp_path / "repro"), "example")
    assert "num_warps=4" in Path(made["repro_script"]).read_text()
    assert json.loads(Path(made["repro_context"]).read_text())["extracted_args"]["x"]["shape"] == [5, 7]
    # Short of the launch itself, which needs a GPU.
    monkeypatch.syspath_prepend(export.folder / "sources" / "app")
    kernel = runpy.run_path(made["repro_script"])["imported_kernel_function"]
    assert kernel.arg_names == ["x", "n", "BLOCK"] and "2 * x" in kernel.fn.__globals__["twice"].src
    with pytest.raises(RuntimeError, match="not observed"):
        reproduce(str(export.files[0]), replayed + 1, str(tmp_path / "repro"), "example")
