"""What the agent takes for a stall, in each mode. tests/unit/stall_rule_test.c has the times."""

import json

import pytest
from agent_harness import ANY, tpagent, wait_for

from support import fake

IDLE, SPINNING, WORKING = "0 0", "100 0", "100 60"
MARKED = {"TPAGENT_STEP": "step"}
# No scheduled window comes within a test.
RARELY = {"TPAGENT_EVERY": "30d"}
STEPS = "during 300; push step; launch k; sync; sleep 5; pop; end"
EVALUATION = "during 5000; launch k; sync; sleep 5; end"


def stalls(job):
    lines = map(json.loads, tpagent("dump", job.folder).stdout.splitlines())
    return [line for line in lines if line["type"] == "stall" and line["since_ns"]]


class Gpu:
    """What the fake NVML says of the GPU's use."""

    def __init__(self, folder):
        self.file = folder / "use"
        self.does(WORKING)
        self.variables = {
            "LD_LIBRARY_PATH": f"{fake.FOLDER}:{fake.FOLDER / 'nvml'}",
            "FAKE_NVML_USE": self.file,
            "FAKE_NVML_PROCESSES": "0:1024",
        }

    def does(self, use):
        (draft := self.file.with_name("draft")).write_text(use)
        draft.replace(self.file)


@pytest.fixture
def gpu(tmp_path_factory):
    return Gpu(tmp_path_factory.mktemp("gpu"))


@pytest.fixture
def train(start):
    """Starts a job, and returns once its start-up is over."""

    def train(**variables):
        session = start(STEPS, TPAGENT_HANG_AFTER="3s", **variables)

        def is_under_way():
            session.send(f"{STEPS}; get finalized")
            return "TPAGENT_EVERY" not in variables or int(session.printed.split()[-1])

        wait_for(is_under_way, "the end of the start-up")
        return session

    return train


@pytest.mark.parametrize("mode", [{}, RARELY, {"TPAGENT_BUDGET": "0.5%"}], ids=["always", "every", "budget"])
def test_an_evaluation_is_no_stall(train, mode):
    assert stalls(train(**MARKED | mode).finish(EVALUATION, warnings=ANY)) == []


def test_a_gpu_that_is_seen_at_work_needs_no_window(train, gpu):
    trace = train(**MARKED | RARELY | gpu.variables).finish(EVALUATION)
    assert (stalls(trace), trace.totals.windows) == ([], 1)


@pytest.mark.parametrize(("use", "is_stall"), [(WORKING, False), (SPINNING, True)])
def test_a_long_wait_is_a_stall_only_if_the_gpu_does_no_work(train, gpu, use, is_stall):
    gpu.does(use)
    trace = train(**gpu.variables).finish("launch k ns=1000000000 count=6; sync")
    assert bool(stalls(trace)) == is_stall


def test_a_neighbours_work_hides_no_stall(train, gpu):
    session = train(**gpu.variables)
    wait_for(lambda: stalls(session), "the stall")


@pytest.mark.parametrize(
    ("marks", "use", "windows"),
    [(MARKED, None, 2), (MARKED, IDLE, 1), (MARKED, SPINNING, 2), ({}, IDLE, 2)],
    ids=["marks", "marks-idle", "marks-spinning", "idle"],
)
def test_a_hang_between_windows_is_seen_without_waiting_for_the_next(train, gpu, marks, use, windows):
    session = train(**marks | RARELY | (gpu.variables if use else {}))
    gpu.does(use or WORKING)
    wait_for(lambda: stalls(session), "the stall")
    changes = session.finish().process.state_changes
    causes = [change.window_cause for change in changes if change.state == "STATE_RECORDING"]
    assert causes == ["WINDOW_CAUSE_START_UP", "WINDOW_CAUSE_SILENCE"][:windows]


def test_with_neither_marks_nor_nvml_the_next_window_sees_the_hang(train):
    session = train(TPAGENT_EVERY="2s")
    wait_for(lambda: stalls(session), "the stall")
