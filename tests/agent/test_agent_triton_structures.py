"""Arguments of any structure keep their tensors' shapes, and a notebook's kernels keep their source."""

import pytest
from agent_harness import ANY, tritonparse_events

pytestmark = pytest.mark.plain_build


@pytest.fixture(scope="module")
def trace(record_python):
    trace = record_python("triton_structures.py", output=ANY)
    trace.events = tritonparse_events(trace.folder)
    return trace


def first_argument(trace, scenario):
    arguments = trace.events["launch"][trace.printed_json["numbers"][scenario]]["extracted_args"]
    assert (arguments["second"]["shape"], arguments["second"]["stride"]) == ([64], [1])
    return arguments["first"]


def test_the_tensors_of_triton_kernels_equal_the_tracers(trace):
    (expected,) = trace.printed_json["library"]
    arguments = trace.events["launch"][expected["number"]]["extracted_args"]
    assert arguments["first"]["storage"]["data"]["shape"] == [3, 10]
    assert arguments == expected["arguments"]


def test_a_reinterpreted_tensor_has_its_shape_and_both_dtypes(trace):
    facts = first_argument(trace, "reinterpreted")
    assert (facts["shape"], facts["stride"], facts["dtype"]) == ([2, 9], [1, 2], "fp16")
    assert facts["base"]["dtype"] == "torch.int16"


def test_the_programs_own_wrapper_is_searched_without_running_its_code(trace):
    attributes = first_argument(trace, "own")["attributes"]
    assert sorted(attributes) == ["scales", "weights"]
    assert attributes["weights"]["shape"] == [8, 16]
    assert attributes["scales"]["attributes"]["rows"]["elements"][0]["shape"] == [8]
    assert trace.printed_json["touched"] == []


def test_containers_nest_to_any_depth(trace):
    deep, pair = first_argument(trace, "nested")["elements"][1]["elements"]
    assert deep["elements"][0]["elements"][0]["elements"][0]["shape"] == [2, 5]
    assert (pair["type"], [item["shape"] for item in pair["elements"]]) == ("Pair", [[3, 10], [11]])


def test_a_large_argument_loses_details_before_shapes_and_costs_the_others_nothing(trace):
    assert [item["shape"] for item in first_argument(trace, "many")["elements"]] == [
        [n] for n in range(1, 61)
    ]
    assert "6 kB" in first_argument(trace, "too_many")["_note"]


def test_a_notebooks_kernel_has_its_source_and_its_helpers(trace):
    payload = trace.events["compilation"][-1]["payload"]
    helper, kernel, _ = trace.printed_json["cells"]
    source = payload["python_source"]
    assert (source["start_line"], source["code"]) == (2, "".join(kernel.splitlines(keepends=True)[1:4]))
    assert [file.get("code") for file in payload["source_files"]] == [None, helper]
