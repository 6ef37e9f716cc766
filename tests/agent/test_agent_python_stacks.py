"""Python stacks on each interpreter in $TPAGENT_TEST_PYTHONS, against what the interpreter itself reports."""

import subprocess

import pytest
from agent_harness import ANY, PROGRAMS, tag_of, verified

SCENARIOS = [
    "nested_calls",
    "with_the_gil_held",
    "generators_and_coroutines",
    "through_c_code",
    "reused_code_addresses",
    "unusual_names",
    "hot_loop",
    "under_a_tracer",
    "threads",
]


@pytest.fixture(scope="module")
def trace(record_python, python):
    return record_python(
        "stacks.py", python=python, output=ANY, warnings=ANY, TPAGENT_VERIFY=1, TPAGENT_LOG="info"
    )


def frames_of(run):
    return [[at.file, at.function, at.line] for at in run.launch.site.python_stack.locations]


def runs_in(trace, scenario):
    runs = {tag_of(run): run for run in trace.runs}
    launches = trace.printed_json[scenario]
    assert launches
    return [(runs[tag], frames) for tag, frames in launches]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_stack_is_the_interpreters_own(trace, scenario):
    for run, frames in runs_in(trace, scenario):
        assert frames_of(run) == frames


def test_a_stack_beyond_the_limit_keeps_its_inner_frames(trace):
    ((run, frames),) = runs_in(trace, "deep_recursion")
    assert run.launch.site.python_stack.truncated
    assert len(frames_of(run)) >= 64
    assert frames_of(run) == frames[-len(frames_of(run)) :]


def test_a_thread_without_python_frames_has_no_python_stack(trace):
    (run,) = trace.runs_of("from_c_thread")
    assert run.launch.site.python_stack is None


def test_frames_carry_their_source_lines(trace):
    lines = (PROGRAMS / "stacks.py").read_text().splitlines()
    for run, _ in runs_in(trace, "nested_calls"):
        for location in run.launch.site.python_stack.locations:
            assert location.source == lines[location.line - 1].strip()


def test_the_header_names_the_interpreter_and_the_script(trace, python):
    version = subprocess.run([python, "-V"], capture_output=True, text=True, check=True).stdout.split()[1]
    assert trace.process.header.python_version == version
    assert trace.process.header.command.endswith("stacks.py")


def test_fast_native_stacks_through_the_interpreter_equal_the_slow_ones(trace):
    assert verified(trace)[0] > 1000


def test_the_collector_can_be_switched_off(record_python):
    trace = record_python("stacks.py", output=ANY, TPAGENT_COLLECT="all,-python")
    assert {run.launch.site.python_stack is None for run in trace.runs} == {True}


def test_launches_while_the_interpreter_shuts_down_do_no_harm(record_python, python):
    trace = record_python("shutdown.py", python=python, output=["launched"], warnings=ANY)
    assert [frames_of(run)[-2][1] for run in trace.runs_of("at_exit")] == ["at_exit"]
    assert len(trace.runs_of("in_finalizer")) == 1
    assert trace.process.end.exit_status == 0


def test_a_source_file_that_changed_after_import_gives_no_wrong_line(record_python, tmp_path):
    trace = record_python("changed_source.py", tmp_path)
    location = trace.runs[0].launch.site.python_stack.locations[-2]
    assert (location.function, location.line) == ("work", 2)
    assert location.source in ("", "launch(kernel)")


def test_code_that_is_not_on_disk_has_its_lines(record_python, python):
    trace = record_python("cells.py", python=python)
    texts = [[at.source for at in run.launch.site.python_stack.locations[2:-1]] for run in trace.runs[:-1]]
    assert texts == [["step()", "launch(kernel)  # é"], ["launch(kernel, 1)"], ["launch(kernel, ns=2)"], [""]]
    assert trace.runs[-1].launch.site.python_stack.locations[-2].source == ""


def test_trials_are_told_by_the_frames_of_their_autotuner(record_python):
    is_trial = {
        "/lib/triton/runtime/autotuner.py:_bench": True,
        "/lib/triton/runtime/autotuner.py:run": False,
        "/lib/triton/testing.py:do_bench": False,
        "/lib/flashinfer/autotuner.py:_profile_single_kernel": True,
        "/lib/torch/_inductor/select_algorithm.py:benchmark_choice": True,
        "/lib/torch/_inductor/fx_passes/pad_mm.py:should_pad": True,
        "/lib/torch/_inductor/runtime/triton_heuristics.py:run": False,
        "/lib/torch/_inductor/runtime/benchmarking.py:benchmark_gpu": False,
        "/app/scheduler.py:benchmark": False,
    }
    trace = record_python("tuning_frames.py", *is_trial)
    assert [run.launch.site.python_stack.autotuning for run in trace.runs] == list(is_trial.values())
