"""The host collector's Python samples, on each interpreter in $TPAGENT_TEST_PYTHONS."""

import ast
import itertools
import os
import subprocess
from collections import Counter

import pytest
from agent_harness import ANY, PROGRAMS

STRESS = PROGRAMS / "sampled_stress.py"
TIGHT = PROGRAMS / "sampled_tight.py"
STRESS_SECONDS = float(os.environ.get("TPAGENT_TEST_STRESS_SECONDS", "1"))


def functions(stack):
    return [location.function for location in stack.locations]


class TestStates:
    @pytest.fixture(scope="class")
    @classmethod
    def trace(cls, record_python, python):
        return record_python("sampled_states.py", python=python)

    @staticmethod
    def usual_sample(trace, function):
        """One with the commonest state, line and holder among those taken within the function."""
        samples = [sample for sample in trace.samples if function in functions(sample.stack)]
        kinds = [
            (
                sample.state,
                sample.stack.locations[-1].line,
                sample.holder_stack and functions(sample.holder_stack)[-1],
            )
            for sample in samples
        ]
        return samples[kinds.index(Counter(kinds).most_common(1)[0][0])]

    @pytest.mark.parametrize(
        ("function", "state", "source"),
        [
            ("compute", "RUNNING", "sum(range(1000))"),
            ("sleep", "OUTSIDE_GIL", "time.sleep(SECONDS)"),
            ("collect", "COLLECTING_GARBAGE", "gc.collect()"),
            ("wait_for_gpu", "OUTSIDE_GIL", "check(cuda.cuCtxSynchronize())"),
        ],
    )
    def test_a_sample_has_the_threads_state_and_line(self, trace, function, state, source):
        sample = self.usual_sample(trace, function)
        assert (sample.state, sample.stack.locations[-1].source) == (f"THREAD_STATE_{state}", source)
        assert (functions(sample.stack)[:2], sample.holder_stack) == (["<module>", function], None)

    def test_a_thread_that_waits_for_the_gil_names_the_holder(self, trace):
        sample = self.usual_sample(trace, "starve")
        assert sample.state == "THREAD_STATE_WAITING_FOR_GIL"
        assert functions(sample.holder_stack)[-1] == "hog"

    def test_waiting_for_something_else_beside_a_holder_is_no_wait_for_the_gil(self, trace):
        assert self.usual_sample(trace, "wait_for_other_condition").state == "THREAD_STATE_OUTSIDE_GIL"

    @pytest.mark.plain_build
    def test_a_wait_for_the_gil_needs_no_file_of_its_thread(self, record_python, python, tmp_path):
        """gVisor has no /proc/self/task/*/syscall."""
        unshare = "unshare --user --map-root-user --mount"
        if subprocess.run([*unshare.split(), "true"], capture_output=True).returncode:
            pytest.skip("needs user namespaces")
        hide = 'mount -t tmpfs none /proc/$$/task && exec "$@"'
        sandboxed = tmp_path / "python"
        sandboxed.write_text(f"#!/bin/sh\nexec {unshare} sh -c '{hide}' sh '{python}' \"$@\"\n")
        sandboxed.chmod(0o700)
        sample = self.usual_sample(record_python("sampled_states.py", python=sandboxed), "starve")
        assert sample.state == "THREAD_STATE_WAITING_FOR_GIL"
        assert functions(sample.holder_stack)[-1] == "hog"

    def test_only_threads_that_use_the_gpu_are_sampled_and_in_order(self, trace):
        times = [sample.time_ns for sample in trace.samples]
        assert {sample.thread for sample in trace.samples} == {trace.figure("main")}
        assert times == sorted(times)
        assert (times[-1] - times[0]) / len(times) > 0.8 * trace.process.header.sample_period_ns == 4e6

    def test_a_wait_has_its_python_stack(self, trace):
        (call,) = trace.calls
        assert functions(call.site.python_stack) == ["<module>", "wait_for_gpu", "synchronize"]


def check_stacks_against_source(trace, program):
    tree = ast.parse(program.read_text())
    spans = {
        node.name: range(min(part.lineno for part in [node, *node.decorator_list]), node.end_lineno + 1)
        for node in tree.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    stacks = [stack for s in trace.samples for stack in (s.stack, s.holder_stack) if stack]
    assert len(stacks) > 20
    for stack in stacks:
        assert stack.truncated or functions(stack)[0] in ("<module>", "_bootstrap", "enter_from_c")
        for caller, callee in itertools.pairwise(stack.locations):
            if callee.file == str(program) and callee.function in spans:
                assert callee.line in spans[callee.function], callee
                if caller.file == str(program) and caller.source != "function()":
                    assert callee.function in caller.source, (caller, callee)


def test_a_tight_loop_puts_no_call_on_another_line(record_python, python):
    check_stacks_against_source(record_python(TIGHT.name, str(2 * STRESS_SECONDS), python=python), TIGHT)


class TestStress:
    @pytest.fixture(scope="class")
    @classmethod
    def trace(cls, record_python, python):
        return record_python(STRESS.name, str(STRESS_SECONDS), python=python, output=ANY)

    def test_every_stack_is_one_that_the_program_can_have(self, trace):
        check_stacks_against_source(trace, STRESS)

    def test_a_sample_belongs_to_its_own_thread(self, trace):
        roots = trace.printed_json["roots"]
        seen = set()
        for sample in trace.samples:
            for caller, callee in itertools.pairwise(sample.stack.locations):
                if caller.source == "function()" and str(sample.thread) in roots:
                    assert callee.function == roots[str(sample.thread)]
                    seen.add(callee.function)
        assert len(seen) > 1

    def test_new_code_at_an_old_address_has_its_own_name(self, trace):
        periods = trace.printed_json["generated"]
        for sample, after in itertools.pairwise(trace.samples):
            innermost = sample.stack.locations[-1]
            if innermost.function.startswith("made"):
                start_ns, end_ns = periods[innermost.function]
                assert innermost.file == f"<{innermost.function}>"
                assert start_ns < after.time_ns and sample.time_ns < end_ns

    def test_few_samples_are_torn_and_none_is_lost(self, trace):
        assert trace.totals.torn_samples < len(trace.samples) / 4
        assert (trace.totals.lost_samples, trace.process.end.exit_status) == (0, 0)


@pytest.mark.parametrize("collectors", ["all,-host", "all,-python"])
def test_sampling_needs_both_collectors(record_python, collectors):
    trace = record_python(STRESS.name, "0.05", output=ANY, TPAGENT_COLLECT=collectors)
    assert (trace.samples, trace.process.header.sample_period_ns) == ([], 0)


def test_nothing_is_sampled_while_paused(record_python):
    trace = record_python(STRESS.name, "0.05", output=ANY, TPAGENT_START="paused")
    assert (trace.samples, trace.process.header.sample_period_ns) == ([], 5_000_000)
