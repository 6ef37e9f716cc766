"""Steps that Python marks, under the real torch.compile, JAX and CUPTI."""

import collections
import json

import pytest

from support import ROOT
from support.gpu import python
from support.marked import FUNCTION, TURNS, calls_of, check_compiled_steps

PACKAGE = {"PYTHONPATH": ROOT / "python"}
MARKS = {"TPAGENT_STEP": "__main__:train_step"}


@pytest.mark.compiles
def test_marks_change_no_result_and_cause_no_compilation(lab):
    bare = lab.start_bare("bare", python("marked.py"), cache=1, **PACKAGE)
    job = lab.record(python("marked.py"), **MARKS, **PACKAGE)
    check_compiled_steps(job.recording, json.loads(job.output), json.loads(bare.finish().output))
    assert job.recording.report()["steps"]["source"] == "python"


@pytest.mark.compiles
@pytest.mark.parametrize("how", ["function", "block"])
def test_every_step_is_marked_while_cupti_is_detached(lab, note, how):
    marks = MARKS if how == "function" else {}
    job = lab.record(python("marked.py", 6), TPAGENT_EVERY="500ms", **marks, **PACKAGE)
    recording, steps = job.recording, int(job.output.splitlines()[-1])
    late = recording.step_marks[-2 * steps :] if marks else recording.step_marks[-steps:]
    assert len(calls_of(recording, FUNCTION)) == (2 * TURNS + steps if marks else 0)
    assert [mark.samples for mark in late if mark.name] == list(range(1, steps + 1))
    windows = collections.defaultdict(collections.Counter)
    for run in recording.runs:
        if run.window.cause == "WINDOW_CAUSE_SCHEDULE" and run.launch.time_ns > late[0].start_ns:
            windows[run.window.number][run.geometry.name] += 1
    detaches = recording.last_totals().detaches
    note(f"{steps} steps, {len(windows)} windows, {detaches} detaches")
    assert min(detaches, len(windows)) >= 5
    # Whole steps hold each kernel equally often.
    for kernels in list(windows.values())[1:-1]:
        assert len(set(kernels.values())) == 1
        assert min(kernels.values()) >= 4


def test_a_graph_for_all_layers_does_not_shorten_a_window(lab, note):
    runs = lab.record(python("graph_layers.py"), TPAGENT_EVERY="800ms").recording.runs
    heads = collections.Counter()
    for run in runs:
        if run.window.cause == "WINDOW_CAUSE_SCHEDULE":
            heads[run.window.number] += "cos" in run.geometry.name
    # The program's end may cut the last one short.
    whole = list(heads.values())[:-1]
    note(f"steps in each window: {whole}")
    assert len(whole) >= 3
    assert min(whole) >= 4


def test_a_jitted_function_is_marked_at_each_call(lab):
    pytest.importorskip("jax")
    job = lab.record(python("jax_program.py"), TPAGENT_STEP="__main__:step")
    assert len(calls_of(job.recording, FUNCTION)) == 37
