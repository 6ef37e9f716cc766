"""A release that the agent does not know costs only the field that changed, and raises nothing."""

from pathlib import Path

import pytest
from agent_harness import ANY, arguments_of, tpagent


@pytest.fixture(scope="module")
def trace(record_python):
    return record_python("unknown_triton.py", output=ANY, warnings=ANY)


def launch_in(trace, scenario):
    return trace.runs[trace.printed_json["numbers"][scenario]].launch


def has_arguments(launch, scenario):
    values = launch.arguments.values
    return (values[0].text, values[1].tensor.shape, values[4].integer) == (scenario, [64], 3)


def stored_kinds(module):
    return {Path(file.name).suffix for file in module.files if file.blob}


@pytest.mark.parametrize(
    ("scenario", "field"),
    [
        ("no_attrs", "src_attrs"),
        ("unwritable_attrs", "src_attrs"),
        ("no_source", "the source"),
        ("no_compile_context", "pt_info"),
    ],
)
def test_a_fact_that_moved_costs_only_itself(trace, scenario, field):
    launch = launch_in(trace, scenario)
    module = launch.site.kernel.module
    (note,) = module.triton.notes
    assert note.startswith(f"{field} could not be read")
    assert has_arguments(launch, scenario)
    assert stored_kinds(module) >= {".ttir", ".ptx"}
    assert "src_constants" in module.triton.source_facts_json
    assert bool(module.triton.source) == (field != "the source")


def test_ir_of_a_new_type_is_read_from_the_cache(trace):
    module = launch_in(trace, "new_ir_type").site.kernel.module
    assert all(trace.content(file) == Path(file.path).read_bytes() for file in module.files)
    assert stored_kinds(module) >= {".ttir", ".ptx"}


def test_a_new_launcher_costs_only_the_arguments(trace):
    launch = launch_in(trace, "new_launcher")
    assert "not launched by a known" in launch.arguments.note
    assert launch.site.kernel.module.triton.source


def test_a_new_loader_leaves_the_cubin_and_raw_arguments(trace):
    launch = launch_in(trace, "new_loader")
    assert launch.arguments.raw
    assert stored_kinds(launch.site.kernel.module) == {".cubin"}


def test_each_missing_fact_warns_once(trace):
    facts = [
        "src_attrs",
        "the source",
        "not launched by a known",
        "this version of Triton or PyTorch",
        "pt_info",
    ]
    assert len(trace.warnings) == len(facts), trace.warnings
    assert all(fact in warning for fact, warning in zip(facts, trace.warnings, strict=True))
    export = tpagent("export", trace.folder, "-o", trace.folder.with_name("export"))
    assert export.stderr.count("lacks facts about 4 Triton kernels") == 1


def test_a_new_tensor_layout_costs_only_the_fast_path(trace):
    assert has_arguments(launch_in(trace, "no_cdata"), "no_cdata")


def test_the_search_for_helpers_runs_none_of_the_programs_code(trace):
    facts = launch_in(trace, "through_module").site.kernel.module.triton
    assert (trace.printed_json["touched"], facts.notes) == ([], [])
    assert "triton_helpers.py" in [Path(file.path).name for file in facts.source_files]


def test_an_unknown_cpython_costs_only_what_is_read_from_python(record_python):
    trace = record_python("unknown_python.py", warnings=ANY)
    if not trace.figure("renamed"):
        pytest.skip("this interpreter rewrites its version string at each call")
    (run,), (warning,) = trace.runs, trace.warnings
    assert "Python 3.99.0 is not a CPython 3.10 to 3.15" in warning
    assert (run.duration_ns, arguments_of(run), run.launch.site.python_stack) == (77, (77, 5), None)
    assert run.launch.site.native_stack
