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


def test_the_holder_of_the_gil_has_its_threads_name(record_python, python):
    samples = record_python("sampled_holders.py", python=python).samples
    held = [s for s in samples if s.holder_stack and functions(s.holder_stack)[-1] == "hog"]
    names = [name for name, _ in itertools.groupby(s.holder_name.text for s in held if s.holder_name)]
    assert names == ["plain", "with a dict", "crowded", "größer", "MainThread"]
    assert sum(not sample.holder_name for sample in held) < len(held) / 4


class TestAwaits:
    @pytest.fixture(scope="class")
    @classmethod
    def trace(cls, record_python, python):
        return record_python("sampled_awaits.py", python=python, output=ANY)

    @staticmethod
    def stacks_in(trace, case):
        starts = trace.printed_json
        end_ns = min(time_ns for time_ns in starts.values() if time_ns > starts[case])
        stacks = [sample.stack for sample in trace.samples if starts[case] < sample.time_ns < end_ns]
        assert len(stacks) > 5
        return stacks

    @pytest.mark.parametrize(
        ("case", "line", "awaited"),
        [
            ("nested", "await fetch()", ["fetch", "sleep"]),
            ("generator", "async for _ in batches():", ["batches", "fetch", "sleep"]),
        ],
    )
    def test_an_idle_loop_has_the_awaits_of_the_task_that_uses_the_gpu(self, trace, case, line, awaited):
        stacks = self.stacks_in(trace, case)
        suspended = [stack for stack in stacks if stack.suspended]
        assert len(suspended) > len(stacks) / 2
        # The last can be from just after the case.
        for stack in suspended[:-1]:
            assert functions(stack)[-stack.suspended - 1 :] == ["select", "learn", *awaited]
            lines = [location.source for location in stack.locations[-stack.suspended :]]
            assert (lines[0], lines[-2]) == (line, "await asyncio.sleep(SECONDS)")

    def test_a_task_that_blocks_the_loop_keeps_its_own_stack(self, trace):
        stacks = self.stacks_in(trace, "blocked")
        assert Counter(functions(stack)[-1] for stack in stacks)["block"] > len(stacks) / 2

    @pytest.mark.parametrize("case", ["finished", "replaced"])
    def test_a_task_that_has_ended_has_no_stand_in(self, trace, case):
        assert not any(stack.suspended for stack in self.stacks_in(trace, case))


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
