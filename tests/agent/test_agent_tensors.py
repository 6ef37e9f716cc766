"""The tensors collector, with real Triton on the fake driver, whose tensors are in host memory."""

import pytest
from agent_harness import tritonparse_events

pytestmark = pytest.mark.plain_build
SAVE = {"TRITONPARSE_SAVE_TENSOR_BLOBS": 1}


def run_inputs(record_python, folder, **variables):
    trace = record_python("triton_inputs.py", folder / "tensors.pt", **variables)
    launches = tritonparse_events(trace.folder)["launch"]
    trace.arguments = lambda name: [event["extracted_args"] for event in launches if event["name"] == name]
    return trace


@pytest.fixture(scope="module")
def saved(record_python, tmp_path_factory):
    import torch

    folder = tmp_path_factory.mktemp("inputs")
    trace = run_inputs(record_python, folder, TRITONPARSE_TENSOR_SAVE_MAX_RUNS=20, **SAVE)
    originals = torch.load(folder / "tensors.pt")
    pairs = zip(originals.items(), trace.arguments("takes"), strict=True)
    trace.tensors = {name: (original, arguments["first"]) for (name, original), arguments in pairs}
    return trace


@pytest.fixture(scope="module")
def limited(record_python, tmp_path_factory):
    limits = {"TENSOR_SAVE_SKIP_RUNS": 2, "TENSOR_SIZE_LIMIT": 1 << 20, "TENSOR_STORAGE_QUOTA": 200}
    variables = {f"TRITONPARSE_{name}": value for name, value in limits.items()}
    return run_inputs(record_python, tmp_path_factory.mktemp("inputs"), warnings=1, **variables, **SAVE)


def test_statistics_are_pytorchs_for_every_type_and_layout(saved):
    for name, (original, exported) in saved.tensors.items():
        if name not in ("empty", "infinite", "single"):
            values = original.double()
            for key in ("min", "max", "mean", "std"):
                assert exported[key] == pytest.approx(getattr(values, key)().item(), rel=1e-6), (name, key)


def test_the_reproducer_can_make_a_tensor_from_any_statistics(saved):
    from tritonparse.reproducer.utils import _create_base_tensor

    exported = {name: pair[1] | {"blob_path": None} for name, pair in saved.tensors.items()}
    assert exported["infinite"]["non_finite_statistics"]["min"] == 1 and "min" not in exported["empty"]
    made = {name: _create_base_tensor(arguments) for name, arguments in exported.items()}
    assert made["single"] == saved.tensors["single"][0]
    assert made["large"].min() >= 0 and made["large"].max() < 5 << 19


def test_tritonparse_loads_the_contents(saved):
    import torch
    from tritonparse.tools.load_tensor import load_tensor

    for name, (original, exported) in saved.tensors.items():
        if name != "empty":
            loaded = load_tensor(exported["blob_path"], "cpu")
            assert loaded.dtype == original.dtype and torch.equal(loaded.double(), original.double()), name


def test_limits_that_cannot_be_read_keep_little(record_python, tmp_path):
    limits = {"TRITONPARSE_TENSOR_SAVE_MAX_RUNS": "-2", "TRITONPARSE_TENSOR_STORAGE_QUOTA": "-1"}
    launches = run_inputs(record_python, tmp_path, warnings=None, **limits, **SAVE).arguments("fill")
    assert [launch["out"].get("max") for launch in launches][:3] == [0, None, None]
    assert not any(launch["out"].get("blob_path") for launch in launches)


def test_a_descriptors_base_has_its_data(saved):
    assert saved.arguments("described")[0]["source"]["base"]["mean"] == 7


def test_only_the_first_launches_keep_data_as_it_was_then(saved, limited):
    assert [launch["out"].get("max") for launch in saved.arguments("fill")] == [*range(20), *[None] * 10]
    assert [launch["out"].get("max") for launch in limited.arguments("fill")][:7] == [
        None,
        None,
        2,
        3,
        4,
        None,
        None,
    ]


def test_trials_and_captures_keep_nothing(saved):
    assert ["min" in launch["out"] for launch in saved.arguments("tuned")] == [False] * 9 + [True]
    assert ["min" in launch["out"] for launch in saved.arguments("with_helper")] == [False]


def test_limits_say_what_they_left_out(limited):
    firsts = [launch["first"] for launch in limited.arguments("takes")]
    over_quota = [first for first in firsts if "STORAGE_QUOTA" in first.get("error", "")]
    assert over_quota and not any("blob_path" in first for first in over_quota)
    assert over_quota[0]["max"] == over_quota[0]["min"]
    assert "QUOTA" in limited.warnings[0]


def test_the_default_export_keeps_every_launch_with_data(saved, tmp_path):
    from agent_harness import read_events, tpagent

    tpagent("export", saved.folder, "-o", tmp_path, "--launches", "1", "--kernel", "fill")
    assert sum("min" in event["extracted_args"]["out"] for event in read_events(tmp_path)["launch"]) == 20


@pytest.mark.parametrize(
    ("variables", "is_on"),
    [
        ({}, False),
        ({"TPAGENT_COLLECT": "all"}, False),
        ({"TPAGENT_COLLECT": "all,tensors"}, True),
        ({"TPAGENT_COLLECT": "all", "TRITONPARSE_MORE_TENSOR_INFORMATION": "True"}, True),
        ({"TRITONPARSE_SAVE_TENSOR_BLOBS": 0}, False),
        ({"TPAGENT_COLLECT": "-tensors", **SAVE}, False),
        ({"TPAGENT_COLLECT": "none", **SAVE}, False),
    ],
)
def test_it_is_on_only_when_asked_for(record, variables, is_on):
    collectors = record("launch add; sync", **variables).process.header.collectors
    assert ("tensors" in collectors) == is_on and "lines" not in collectors
