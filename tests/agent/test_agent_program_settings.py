"""The settings that change a program's speed: its variables, PyTorch's switches, cores and versions."""

import importlib.metadata
import json
import os
import re
import shutil

import pytest
from agent_harness import ANY, tpagent, wait_for

from support import ROOT, fake
from support.recording import Recording, frames, parse_frame

LAUNCH = "launch k; sync"


def values(trace, until_ns=None):
    return {s.name: s.value for s in trace.processes[0].settings if until_ns is None or s.time_ns < until_ns}


def test_listed_variables_are_recorded_as_set_or_unset(record):
    trace = record(LAUNCH, NCCL_ALGO="Ring", PYTORCH_ALLOC_CONF="max_split_size_mb:32", NCCL_PROTO=None)
    found = values(trace)
    assert (found["NCCL_ALGO"], found["NCCL_PROTO"]) == ("Ring", "")
    assert found["PYTORCH_ALLOC_CONF"] == "max_split_size_mb:32"
    assert not {"torch", "torch.profiler", "cudnn"} & found.keys()
    lines = map(json.loads, tpagent("dump", trace.folder).stdout.splitlines())
    assert {line["name"]: line["value"] for line in lines if line["type"] == "setting"} == found


def test_no_secret_is_recorded_however_it_is_named(record):
    names = "HF_TOKEN NCCL_TOKEN NCCL_ALGO_KEY NCCL_COMM_ID TORCH_HUB_TOKEN PYTORCH_KEY CUDA_PASSWORD JAX_KEY"
    flags = "--xla_dump_to=/home/hunter2 --xla_gpu_autotune_level=0 hunter2 --key=hunter2 --xla_a='b hunter2'"
    trace = record(LAUNCH, XLA_FLAGS=flags, **dict.fromkeys(names.split(), "hunter2"))
    assert values(trace)["XLA_FLAGS"] == "--xla_dump_to --xla_gpu_autotune_level=0 --xla_a"
    assert not any(b"hunter2" in frame for segment in trace.segments() for frame in frames(segment))


def test_long_and_invalid_values_are_cut_and_repaired(record):
    found = values(record(LAUNCH, XLA_FLAGS="--xla_flag=1 " * 500, NCCL_ALGO="x" * 5000, NCCL_PROTO="\udcff"))
    assert (len(found["XLA_FLAGS"]), len(found["NCCL_ALGO"]), found["NCCL_PROTO"]) == (1023, 1023, "?")


def test_each_segment_begins_with_all_settings(start):
    session = start(LAUNCH, TPAGENT_MAX_DISK="64K", NCCL_ALGO="Tree")
    while not list(session.folder.glob("*.1.tpt")):
        session.send("repeat 500; launch k ns=1000+$i tag=$i; end; sync")
        session.await_idle()
    for segment in session.finish().segments():
        first = parse_frame(next(frames(segment)))
        assert {s.name: s.value for s in first.settings}["NCCL_ALGO"] == "Tree"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_change_of_affinity_is_seen(start):
    cores = os.sched_getaffinity(0)
    session = start(LAUNCH)
    session.await_runs(1)
    os.sched_setaffinity(session.process.pid, {min(cores)})
    wait_for(lambda: values(Recording(session.folder))["cpus"] == "1", "the new count")
    assert [s.value for s in session.finish().process.settings if s.name == "cpus"] == [str(len(cores)), "1"]


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("file", "wheels", "version"),
    [
        ("lib/libnccl.so.2.27.3", [], "2.27.3"),
        (
            "nvidia/nccl/lib/libnccl.so.2",
            ["nccl_cu12-2.26.5.1", "nccl_tests-2.1.0", "nccl_cu9-1.3.4"],
            "2.26.5",
        ),
        ("nvidia/nccl/lib/libnccl.so.2", ["nccl_cu12-2.26.5", "nccl_cu13-2.28.9"], None),
        ("lib/libnccl.so.2", [], None),
    ],
)
def test_a_librarys_version_comes_from_its_file_or_its_one_wheel(record, tmp_path, file, wheels, version):
    library = tmp_path / file
    library.parent.mkdir(parents=True)
    shutil.copy(fake.FOLDER / "libtorch_kernels.so", library)
    for wheel in wheels:
        (tmp_path / f"nvidia_{wheel}.dist-info").mkdir()
    assert values(record(LAUNCH, LD_PRELOAD=library)).get("nccl") == version


@pytest.fixture(scope="module")
def phases(record_python):
    return record_python("torch_settings.py", output=ANY)


def changes_in(trace, phase):
    ends = trace.printed_json["ends"]
    defaults = values(trace, ends["defaults"])
    changed = values(trace, ends[phase]).items() - defaults.items()
    return {name.removeprefix("torch.").removeprefix("backends."): value for name, value in changed}


def test_pytorchs_defaults_and_versions_are_recorded(phases):
    found = values(phases, phases.printed_json["ends"]["defaults"])
    assert found["torch"] == phases.printed_json["torch"]
    assert importlib.metadata.version("nvidia-cublas").startswith(found["cublas"] + ".")
    assert found["torch.dispatch_mode"] == found["torch.function_mode"] == found["torch.profiler"] == ""
    assert found["torch.backends.cudnn.benchmark"] == found["torch.autograd.detect_anomaly"] == "False"
    assert not {"jax", "vllm"} & found.keys()


def test_a_switch_is_seen_at_the_next_step(phases):
    on = "autograd.detect_anomaly use_deterministic_algorithms cudnn.benchmark cudnn.deterministic"
    on += " cuda.matmul.allow_tf32 cuda.matmul.allow_fp16_accumulation"
    off = ["cudnn.enabled", "cudnn.allow_tf32"]
    off += [f"cuda.matmul.allow_{kind}_reduced_precision_reduction" for kind in ("fp16", "bf16")]
    expected = dict.fromkeys(on.split(), "True") | dict.fromkeys(off, "False")
    assert changes_in(phases, "switched") == expected | {"cuda.sync_debug_mode": "warn", "num_threads": "2"}
    assert changes_in(phases, "profiled")["profiler"] == "on"


def test_what_holds_for_a_part_of_each_step_is_seen_by_its_operators(phases):
    forbidden = {f"cuda.{name}_sdp_enabled": "False" for name in ("flash", "mem_efficient", "cudnn")}
    assert changes_in(phases, "attention") == forbidden
    assert changes_in(phases, "dispatch") == {"dispatch_mode": "Counting"}
    assert changes_in(phases, "function") == {"function_mode": "Watching"}


def test_precision_is_read_where_pytorchs_own_getter_throws(phases):
    assert changes_in(phases, "mixed") == {"cuda.matmul.allow_tf32": "True", "cudnn.allow_tf32": "False"}


def test_each_recorded_setting_has_a_rule_and_is_documented(phases):
    rules = (ROOT / "converters/knowledge/settings.c").read_text()
    documented = set(re.findall(r"`([\w.]+)`", (ROOT / "docs/settings.md").read_text()))
    packages = re.findall(r'"([a-z]\w+[a-z])"', (ROOT / "agent/context/python/versions.c").read_text())
    for name in [*values(phases), *packages]:
        assert f'"{name}"' in rules
        assert name.removeprefix("torch.backends.") in documented


@pytest.mark.parametrize(
    ("reason", "guard"),
    [
        ("shape", "tensor 'rows' size mismatch at index 0"),
        ("value", "mode has another value"),
        ("none", None),
    ],
)
def test_a_recompilation_has_its_failed_guard_without_the_values(record_python, reason, guard):
    trace = record_python("torch_recompiles.py", reason, output=ANY)
    assert values(trace).get("torch.compile.failed_guard") == guard
