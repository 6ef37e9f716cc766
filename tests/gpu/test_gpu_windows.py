"""Windows and stalls under TPAGENT_EVERY, in programs that mostly wait for the GPU."""

import collections
import json

import pytest

from support.gpu import AGENT, scenario

STEP_SECONDS = 0.05
WINDOWS = 20
MARKS = {"TPAGENT_STEP": "step", "NVTX_INJECTION64_PATH": AGENT}
STEP = ["step_begins", "spin", "step_ends"]


def whole_steps_by_window(recording):
    names = collections.defaultdict(list)
    for run in recording.runs:
        if run.window.cause == "WINDOW_CAUSE_SCHEDULE" and run.timed and run.launch:
            names[run.window.number].append(next(name for name in STEP if name in run.geometry.name))
    return {number: " ".join(found).count(" ".join(STEP)) for number, found in names.items()}


@pytest.mark.alone
@pytest.mark.parametrize("start", ["now", "dormant"])
@pytest.mark.parametrize("marks", [MARKS, {}], ids=["marked", "unmarked"])
def test_a_waiting_loop_gets_whole_steps_from_every_window(lab, note, marks, start):
    job = lab.record(
        scenario("waiting", STEP_SECONDS, 19), TPAGENT_EVERY="800ms", TPAGENT_START=start, **marks
    )
    steps, report = whole_steps_by_window(job.recording), job.recording.report()
    totals, truth_ns = job.recording.last_totals(), int(job.output) * STEP_SECONDS * 1e9
    in_a_row = [steps.get(number, 0) for number in range(min(steps), min(steps) + WINDOWS)]
    error = report["estimate"]["total_ns"] / truth_ns - 1
    note(f"whole steps {in_a_row}, {totals.detaches} detaches, estimate {error:+.1%}")
    assert min(in_a_row) >= 3
    assert totals.detaches >= WINDOWS
    assert (report["dropped"], report["untimed"], totals.lost_contexts) == (0, 0, 0)
    assert report["steps"]["compute_ns"] == pytest.approx(STEP_SECONDS * 1e9, rel=0.02)
    assert abs(error) < 0.1


@pytest.mark.alone
@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize("kind", ["primary", "own", "second"])
def test_a_window_may_open_as_the_creation_of_a_context_ends(lab, note, kind, loading):
    def start(held_request, **variables):
        settings = {"TPAGENT_START": "dormant", "CUDA_MODULE_LOADING": loading, **variables}
        return lab.start(f"held{held_request}", scenario("create_context", kind, held_request), **settings)

    requests = int(start(-1).finish().output.split()[0])
    jobs = [start(requests - left, TPAGENT_EVERY="6s") for left in range(3, 30, 3)]
    # A window that comes before that request holds nothing up, and shows nothing.
    held = [job for job in jobs if job.finish().output.split()[1] == "1"]
    note(f"{len(held)} of {len(jobs)} starts met the window")
    assert held
    for job in held:
        assert job.messages == []
        assert {run.timed for run in job.recording.runs} == {True}


@pytest.mark.alone
@pytest.mark.parametrize(
    ("variables", "hang"),
    [(MARKS, "spin"), (MARKS | {"TPAGENT_EVERY": "100h"}, "sleep"), ({"TPAGENT_EVERY": "100h"}, "spin")],
    ids=["always", "marked", "unmarked"],
)
def test_a_busy_gpu_is_no_stall_and_a_hang_is_seen_in_time(lab, note, variables, hang):
    patience = 4
    # A start-up without marks lasts ten seconds.
    phases = [
        "train",
        3 if "TPAGENT_STEP" in variables else 11,
        "evaluate",
        6,
        "queue",
        6,
        "train",
        1,
        hang,
        7,
    ]
    job = lab.record(scenario("phases", *phases), TPAGENT_HANG_AFTER=patience, **variables)
    hung = float(job.output.split()[-1])
    lines = map(json.loads, lab.tpagent("dump", job.trace).output.splitlines())
    delays = [line["time_ns"] / 1e9 - hung for line in lines if line["type"] == "stall" and line["since_ns"]]
    note(f"stalls written at {[round(delay, 1) for delay in delays]} s after the hang")
    assert delays
    assert patience - 0.5 < delays[0] < patience + 3
