"""Steps that Python marks: TPAGENT_STEP's function, tpagent.step() and the servers' batches."""

import functools
import json
import sys
from collections import Counter

import pytest
from agent_harness import ANY, PROGRAMS, tpagent

from support import ROOT, fake
from support.marked import BLOCK, TURNS, WORKLOAD, calls_of, check_compiled_steps, kinds_and_sizes

PACKAGE = {"PYTHONPATH": ROOT / "python"}
CALLS = (
    "plain recursive failing coroutine generator closure base "
    "method own static of_class decorated model partial"
)


def calls_by_mark(trace):
    """For each mark, the calls of step_functions.py that launched within it."""
    return Counter(
        " ".join(
            CALLS.split()[run.duration_ns - 1000]
            for run in trace.runs
            if 0 <= run.launch.time_ns - mark.start_ns <= mark.duration_ns
        )
        for mark in trace.step_marks
    )


def lines_of(trace):
    """Of each launch's stack, the lines that are in the library."""
    stacks = (run.launch.site.python_stack.locations for run in trace.runs)
    return [[place.line for place in stack if place.file.endswith("step_library.py")] for stack in stacks]


@pytest.fixture(scope="module")
def lines_without_marks(record_python, python):
    return lines_of(record_python("step_functions.py", "after", python=python, output=ANY))


@functools.cache
def results_without_agent(python):
    return json.loads(fake.run_python([PROGRAMS / "step_functions.py", "after"], python=python).stdout)


@pytest.mark.parametrize(
    ("name", "order", "marked"),
    [
        *(("plain", order, {"plain": 20, "": 1}) for order in ("before", "after", "thread")),
        ("recursive", "after", {"recursive": 20, "partial": 20}),
        ("failing", "after", {"failing": 20}),
        ("coroutine", "after", {"coroutine": 20}),
        ("closure", "after", {"closure": 20}),
        ("Model.own", "before", {"own": 20}),
        ("Model.method", "after", {"method": 20, "own": 20}),
        ("Model.static", "after", {"static": 20}),
        ("Model.of_class", "after", {"of_class": 20}),
        ("Model.decorated", "after", {"decorated": 20}),
        ("model.own", "after", {"own": 20}),
        ("model", "after", {"model": 20}),
        ("partial", "after", {"recursive": 20, "partial": 20}),
    ],
)
def test_each_call_of_the_function_is_a_step_and_nothing_changes(
    record_python, python, lines_without_marks, name, order, marked
):
    trace = record_python(
        "step_functions.py", order, python=python, output=ANY, TPAGENT_STEP=f"step_library:{name}"
    )
    assert calls_by_mark(trace) == marked
    assert trace.printed_json == results_without_agent(python)
    assert lines_of(trace) == lines_without_marks


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("step_libary:plain", "no such module"),
        ("step_library:Model.plain", "no such function"),
        ("step_library:generator", "a generator"),
        ("step_library:Model", "a class"),
        ("step_library:unused", "not been called"),
    ],
)
def test_a_function_that_marks_nothing_gets_a_warning_with_the_reason(record_python, python, name, reason):
    trace = record_python(
        "step_functions.py", "after", python=python, output=ANY, warnings=1, TPAGENT_STEP=name
    )
    assert f"TPAGENT_STEP={name} has marked no step" in trace.warnings[0]
    assert reason in trace.warnings[0]
    assert (trace.step_marks, trace.printed_json) == ([], results_without_agent(python))


@pytest.mark.parametrize("name", ["train:step", "aten::step", "train:*"])
def test_a_range_with_a_colon_is_still_a_step(record, name):
    trace = record(f"repeat 3; push {name.replace('*', 'x')}; launch k; pop; end; sync", TPAGENT_STEP=name)
    assert len(trace.step_marks) == 3


@pytest.mark.parametrize("module", ["__main__", "step_script"])
def test_a_function_of_the_running_script_is_found_and_marks_each_thread(record_python, python, module):
    trace = record_python("step_script.py", python=python, TPAGENT_STEP=f"{module}:train_step")
    main, *others = Counter(
        mark.thread for mark in sorted(trace.step_marks, key=lambda m: m.start_ns)
    ).values()
    # Before 3.12, a definition shows only once it launches.
    is_old = trace.process.header.python_version.startswith(("3.10", "3.11"))
    assert main >= (9 if is_old else 10)
    assert others == [5] * 4
    for sample in trace.samples:
        assert [place.function for place in sample.stack.locations].count("train_step") <= 1


def test_run_takes_the_function_and_needs_no_collector(tmp_path):
    command = ["run", "-o", tmp_path, "--collect", "none", "--step", "step_library:closure", "--"]
    program = [sys.executable, PROGRAMS / "step_functions.py", "after"]
    assert fake.run_python([*command, *program], python=fake.BUILD / "tpagent").returncode == 0
    assert "step_library:closure" in tpagent("report", tmp_path).stdout


@pytest.mark.parametrize("imported", ["early", "late"])
def test_blocks_are_steps_with_their_kind_and_size(record_python, python, imported):
    trace = record_python("step_blocks.py", imported, python=python, **PACKAGE)
    train = [("train", 8, 100 + index) for index in range(12)]
    assert kinds_and_sizes(trace, "samples tokens") == [*train, ("evaluate", 0, 0), *[(None, 0, 0)] * 2]


def test_blocks_do_nothing_without_the_agent():
    assert fake.run_python([PROGRAMS / "step_blocks.py", "early"], None, PACKAGE).returncode == 0


def test_blocks_of_concurrent_tasks_are_not_nested(record_python, python):
    trace = record_python("step_blocks.py", "tasks", python=python, **PACKAGE)
    assert kinds_and_sizes(trace, "tokens") == [("request", 1), ("request", 2), ("request", 3)]


def test_a_wrong_kind_or_size_costs_only_itself(record_python, python):
    trace = record_python("step_blocks.py", "misuse", python=python, warnings=2, **PACKAGE)
    assert kinds_and_sizes(trace, "tokens") == [("é" * 63 + "?", 0), (None, 0), (None, 0), ("a\nb", 0)]


def test_marks_change_nothing_under_torch_compile(record_python):
    variables = {"DEVICE": "cpu", **PACKAGE}
    trace = record_python(WORKLOAD, output=ANY, TPAGENT_STEP="__main__:train_step", **variables)
    bare = fake.run_python([WORKLOAD], None, variables)
    check_compiled_steps(trace, trace.printed_json, json.loads(bare.stdout))
    assert len(trace.step_marks) > TURNS


def test_operators_are_sampled_in_whole_steps_of_the_best_mark(record_python):
    trace = record_python("torch_marked.py", **PACKAGE)
    lines = map(json.loads, tpagent("dump", trace.folder).stdout.splitlines())
    changes = [line["time_ns"] for line in lines if line["type"] == "operators"]
    ends = [mark.start_ns + mark.duration_ns for mark in calls_of(trace, BLOCK)]
    # The optimizer counts until the blocks are known.
    steps = [ends.index(time_ns) for time_ns in changes if time_ns > ends[2]]
    assert len(steps) >= 4
    assert [off - on for on, off in zip(steps[-4::2], steps[-3::2], strict=True)] == [1, 1]


# Kind, requests, tokens and padded tokens.
BURST = [
    ("prefill", 2, 11, 16),
    ("mixed", 3, 11, 16),
    ("decode", 3, 3, 8),
    ("prefill", 1, 4, 8),
    ("mixed", 301, 307, 312),
]
SERVERS = ["vllm", "sglang", "tensorrt_llm"]


def bursts(trace):
    """The batches, split where the server has said that it has no work."""
    found = [[]]
    for mark, batch in zip(
        trace.step_marks, kinds_and_sizes(trace, "requests tokens padded_tokens"), strict=True
    ):
        if mark.kind == "STEP_MARK_KIND_NO_WORK":
            found.append([])
        else:
            found[-1].append(batch)
    assert found.pop() == []
    return found


@pytest.mark.parametrize("server", [*SERVERS, "vllm-v1", "vllm-inside"])
def test_a_server_marks_its_batches_and_each_end_of_its_work_once(record_python, python, server):
    burst = [(*batch[:3], 0) for batch in BURST] if server == "tensorrt_llm" else BURST
    assert bursts(record_python("step_servers.py", server, python=python)) == [burst] * 2


@pytest.mark.parametrize("server", ["sglang", "tensorrt_llm"])
def test_draft_tokens_are_not_guessed(record_python, server):
    assert bursts(record_python("step_servers.py", server, "drafts"))[0][2] == ("decode", 3, 0, 0)


@pytest.mark.parametrize("server", SERVERS)
def test_a_server_that_has_changed_costs_only_sizes_or_marks(record_python, server):
    changed = record_python("step_servers.py", server, "fields", warnings=1)
    assert bursts(changed) == [[(None, 0, 0, 0)] * 5] * 2
    moved = record_python("step_servers.py", server, "moved")
    assert (moved.step_marks, len(moved.runs)) == ([], 10)


def test_a_server_without_work_has_not_stalled(record_python):
    def stalls(collectors):
        trace = record_python(
            "step_servers.py", "vllm", "idle", TPAGENT_HANG_AFTER="1s", TPAGENT_COLLECT=collectors
        )
        return tpagent("dump", trace.folder).stdout.count('"type":"stall"')

    # Without the second collector there are no marks.
    assert stalls("host") > stalls("host,python") == 0


def test_a_servers_start_up_ends_and_its_windows_hold_whole_batches(record_python):
    trace = record_python("step_servers.py", "vllm", "windows", TPAGENT_EVERY="300ms")
    assert bursts(trace) == [BURST * 20] * trace.figure("bursts")
    runs = Counter(run.window.number for run in trace.runs if run.window.cause == "WINDOW_CAUSE_SCHEDULE")
    assert runs
    assert all(count % 2 == 0 and count >= 2 * 3 for count in list(runs.values())[:-1])
    assert len(trace.runs) < 2 * 100 * trace.figure("bursts")
