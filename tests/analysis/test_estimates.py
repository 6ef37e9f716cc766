"""Estimates, metrics and alerts under TPAGENT_EVERY, on synthetic jobs whose true figures are known."""

import json
import re
import time

import pytest

from support.command import tpagent
from support.stepping import MS
from support.traces import Trace

SECOND = 1000 * MS
SCHEDULE, START_UP, SHIFT, SILENCE = 0, 1, 2, 4
RECORDING, PAUSED, BETWEEN = 0, 1, 2


class Job:
    """Steps take 100 ms. It begins with a start-up of ten."""

    def __init__(self, folder, marks=True, **header):
        self.folder, self.marks = folder, marks
        self.process = Trace(folder).process(every_ns=600 * SECOND, job="7", **header)
        self.kernels = [self.process.kernel(name) for name in ("forward", "backward")]
        self.truth_ns = self.windows = 0
        self.is_recording = True
        self.window(10, cause=START_UP)

    def enter(self, state, cause=0):
        self.process.state = {"time_ns": self.process.now_ns, "state": state, "window_cause": cause}
        self.process.add("state_changes", self.process.state)
        self.is_recording = state == RECORDING

    def steps(self, count, busy_ms=80, marks=True, window=None):
        process = self.process
        for _ in range(count):
            end_ns = process.now_ns + 100 * MS
            for kernel in self.kernels * (self.is_recording and busy_ms > 0):
                process.launch(kernel, busy_ms * MS // 2, window=window)
            process.now_ns = end_ns
            process.off_ns += 0 if self.is_recording else 100 * MS
            self.truth_ns += busy_ms * MS
            if self.marks and marks:
                process.step_mark("optimizer", end_ns - 2000, 1000)
        return self

    def window(self, count=5, cause=SCHEDULE, **step):
        if not self.is_recording:
            self.enter(RECORDING, cause)
        self.windows += 1
        # The agent's forecast is left at 1, so that no figure can come from it.
        self.steps(count, window=(self.windows, 1, cause), **step)
        self.enter(BETWEEN)
        return self

    def estimate_ns(self, exit_status=0):
        self.process.close(exit_status)
        return json.loads(tpagent("report", self.folder, "--json").stdout)["estimate"]["total_ns"]

    def metrics(self):
        if not self.process.closed:
            self.process.flush()
        output = self.folder.with_suffix(".prom")
        tpagent("metrics", self.folder, "-o", output)
        found = re.findall(r'^tpagent_(\w+)\{job_id="7",?(?:\w+="(\w+)")?\} (.+)$', output.read_text(), re.M)
        return {f"{name} {label}".strip(): float(value) for name, label, value in found}


@pytest.fixture(params=[True, False], ids=["marked", "unmarked"])
def job(request, tmp_path):
    return Job(tmp_path / "job", marks=request.param, wall_ns=time.time_ns())


@pytest.mark.parametrize("exit_status", [0, None], ids=["ended", "killed"])
def test_the_estimate_reaches_from_the_start_to_the_end(job, exit_status):
    job.steps(300).window().steps(1000).window().steps(4000)
    assert job.estimate_ns(exit_status) == pytest.approx(job.truth_ns, rel=0.001)


def test_a_job_that_ends_before_its_first_window_is_estimated_from_its_start_up(job):
    job.steps(3000)
    assert job.estimate_ns() == pytest.approx(job.truth_ns, rel=0.002)


def test_a_window_for_a_shift_stands_for_itself_and_loses_no_time_before_it(job):
    job.steps(1000).window(cause=SHIFT, busy_ms=20).steps(1000).window().steps(10)
    assert job.estimate_ns() == pytest.approx(job.truth_ns, rel=0.001)


def test_each_window_stands_for_the_time_nearest_to_it(job):
    job.steps(100).window().steps(500).steps(500, busy_ms=20).window(busy_ms=20).steps(3000, busy_ms=20)
    assert job.estimate_ns() == pytest.approx(job.truth_ns, rel=0.001)


def test_steps_and_the_time_without_any_each_have_their_own_windows(tmp_path):
    job, evaluation = Job(tmp_path / "job"), {"busy_ms": 20, "marks": False}
    job.steps(1000).window().steps(1000).steps(100, **evaluation).window(**evaluation).steps(
        100, **evaluation
    )
    job.steps(2000).steps(900, **evaluation).steps(100)
    assert job.estimate_ns() == pytest.approx(job.truth_ns, rel=0.001)


def test_an_empty_window_for_a_suspected_hang_takes_no_busy_time_for_idle(job):
    idle = {"busy_ms": 0, "marks": False}
    job.steps(1000).window().steps(3000).steps(50, **idle).window(600, cause=SILENCE, **idle).steps(3000)
    assert job.estimate_ns() == pytest.approx(job.truth_ns, rel=0.01)


def test_the_window_that_finds_an_evaluation_stands_for_it(tmp_path):
    job, evaluation = Job(tmp_path / "job"), {"busy_ms": 20, "marks": False}
    job.steps(1000).steps(50, **evaluation).window(cause=SILENCE, **evaluation).steps(2000, **evaluation)
    assert job.estimate_ns() == pytest.approx(job.truth_ns, rel=0.002)


def test_a_window_in_which_steps_resume_does_not_stand_for_the_idle_time(tmp_path):
    job, idle = Job(tmp_path / "job"), {"busy_ms": 0, "marks": False}
    job.steps(1000).window().steps(1000).steps(5000, **idle).enter(RECORDING)
    job.steps(5, **idle).window().steps(100)
    assert job.estimate_ns() == pytest.approx(job.truth_ns, rel=0.002)


def test_a_pause_is_not_estimated(job):
    job.steps(100).window().steps(100).enter(PAUSED)
    truth_ns = job.truth_ns
    job.steps(5000).enter(BETWEEN)
    assert job.estimate_ns() == pytest.approx(truth_ns, rel=0.01)


def test_the_tables_weights_add_up_to_the_estimate(job, tmp_path):
    job.steps(3000).process.close()
    tpagent("export", job.folder, "-o", tmp_path / "runs.jsonl")
    runs = map(json.loads, (tmp_path / "runs.jsonl").read_text().splitlines())
    assert sum(run["weight"] * run["duration_ns"] for run in runs) == pytest.approx(job.truth_ns, rel=0.002)


def test_the_metrics_estimate_grows_between_windows_and_across_segments(job):
    job.steps(100).window()
    for call in range(6):
        job.steps(1000)
        assert job.metrics()["estimated_gpu_seconds_total"] == pytest.approx(job.truth_ns / 1e9, rel=0.002)
        if call % 2:
            job.process.rotate()
            job.process.flush()


def test_a_state_without_the_windows_goes_on_from_what_it_had_counted(job):
    job.steps(100).window().steps(1000).metrics()
    path = job.folder.with_suffix(".prom.state")
    state = json.loads(path.read_text())
    for process in state["processes"].values():
        del process["windows"]
    path.write_text(json.dumps(state))
    seconds = job.steps(1000).metrics()["estimated_gpu_seconds_total"]
    assert seconds == pytest.approx(job.truth_ns / 1e9, rel=0.002)


def test_gauges_hold_the_latest_windows_until_the_job_ends(job):
    for busy_ms in (80, 80, 20, 20, 20):
        job.steps(50).metrics()
        job.window(8, busy_ms=busy_ms).metrics()
    for _ in range(2):
        gauges = job.steps(1000).metrics()
        assert gauges["window_ledger_seconds compute"] == pytest.approx(0.02, rel=0.01)
        assert gauges["window_step_seconds latest"] == pytest.approx(0.1, rel=0.01)
        assert gauges["window_busy_ratio"] == pytest.approx(0.2, rel=0.01)
        assert gauges["window_lost_ratio"] == 0
        # Between windows nobody knows when a step without a mark last ended.
        assert ("seconds_since_last_step" in gauges) == job.marks
    job.process.close()
    assert not [name for name in job.metrics() if name.startswith("window_")]
