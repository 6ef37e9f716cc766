"""Goodput, start-up and stalls in `tpagent metrics`, which reads a trace piece by piece."""

import collections
import json
import random
import re
import shutil
import time

import pytest

from support.analysis import report, summarize
from support.command import tpagent
from support.live_jobs import SECOND, STALL_NS, STEP_NS, Job, train_with_ranks
from support.lives import between_windows
from support.machine import MS, at
from support.stepping import Loop
from support.traces import frame_offsets


class Scraper:
    """Calls the command again and again, and checks that no counter falls."""

    def __init__(self, folder):
        self.spool, self.output = folder / "spool", folder / "m.prom"
        self.state, self.trace = folder / "m.prom.state", self.spool / "trace"
        self.metrics = {}

    def __call__(self):
        """From each counter's short name to its value, or to its values by label."""
        assert tpagent("metrics", self.spool, "-o", self.output).stderr == ""
        metrics = collections.defaultdict(dict)
        pattern = r'^tpagent_(\w+)_total{job_id="[^"]*"(?:,\w+="(.*)")?} (\S+)$'
        for name, label, value in re.findall(pattern, self.output.read_text(), re.MULTILINE):
            metrics[name][label] = float(value)
        for name, values in self.metrics.items():
            assert all(metrics[name][label] >= value for label, value in values.items()), name
        self.metrics = dict(metrics)
        return {name: values.get("", values) for name, values in metrics.items()}

    def replay(self, folder, frames):
        """Lets a copy of the folder's segments grow by that many frames between calls."""
        self.trace.mkdir(parents=True)
        offsets = {segment: frame_offsets(segment) for segment in folder.glob("*.tpt")}
        for count in range(frames, max(map(len, offsets.values())) + frames, frames):
            for segment, ends in offsets.items():
                (self.trace / segment.name).write_bytes(segment.read_bytes()[: ends[: count + 1][-1]])
            metrics = self()
        return metrics


@pytest.fixture
def scrape(tmp_path):
    return Scraper(tmp_path)


def seconds_of(metrics):
    return sum(metrics["job_seconds"].values()) + metrics["unrecorded_seconds"]


def assert_agrees(metrics, folder, slack_seconds=0.01):
    job = report(folder)["whole_job"]
    workers = job["workers"]
    assert seconds_of(metrics) == pytest.approx(workers * job["wall_ns"] / SECOND, abs=1e-6)
    parts = {part["name"]: workers * part["ns"] / SECOND for part in job["parts"]}
    parts["other"] -= workers * job["unrecorded_ns"] / SECOND
    assert {"steps": 0} | metrics["job_seconds"] == pytest.approx(parts, abs=slack_seconds)
    for part, name in (("start_up", "start_up_seconds"), ("stall", "stall_seconds")):
        assert sum(metrics.get(name, {}).values()) == pytest.approx(metrics["job_seconds"][part])


def train(job):
    """A minute of steps with three stalls, two checkpoints and an evaluation."""
    job.start_up()
    for number in range(600):
        job.step(stalls=number in (150, 301, 470))
        if number in (200, 400):
            job.save(2 * SECOND)
        for _ in range(60 * (number == 350)):
            job.step("evaluate")
    job.shut_down()
    return job


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("frames", [1, 3, 7, 1000])
def test_each_second_counts_once_whatever_the_rhythm(tmp_path, scrape, frames, windows):
    train(Job(tmp_path / "whole", windows=windows))
    metrics = scrape.replay(tmp_path / "whole", frames)
    assert_agrees(metrics, tmp_path / "whole")
    expected = {"start_up": 16, "steps": 60, "evaluation": 6, "checkpoint": 4, "stall": 1.5, "shut_down": 1}
    assert metrics["job_seconds"] == pytest.approx(expected | {"no_work": 0, "other": 0}, abs=0.05)
    assert metrics["stalls"] == {"garbage collection": 3}
    assert metrics["start_up_seconds"]["before CUDA started"] == 3
    assert metrics["start_up_seconds"]["imports"] == pytest.approx(12, abs=0.05)
    assert scrape() == metrics


def test_a_start_up_counts_while_it_goes_on_and_an_open_step_waits(scrape):
    job = Job(scrape.trace)
    job.host(20 * SECOND, at("load", 5))
    metrics = scrape()
    assert metrics["job_seconds"]["start_up"] == seconds_of(metrics) == pytest.approx(3 + 15, abs=0.01)
    assert "steps" not in metrics["job_seconds"]
    for _ in range(100):
        job.step()
    start_ns = job.process.now_ns
    for _ in range(3):
        job.host(20 * SECOND, at("read", 7))
        metrics = scrape()
        assert metrics["job_seconds"]["steps"] == pytest.approx(9.2, abs=0.11)
        assert metrics["job_seconds"]["other"] == metrics["job_seconds"]["stall"] == 0
    job.step(start_ns=start_ns)
    for _ in range(100):
        job.step()
    metrics = scrape()
    assert (metrics["stalls"], metrics["job_seconds"]["stall"]) == ({"host code": 1}, pytest.approx(60))


def test_a_step_that_begins_a_slower_level_is_no_stall(tmp_path, scrape):
    job = Job(tmp_path / "whole")
    job.start_up()
    for number in range(60):
        job.step(gpu_ns=6 * SECOND if number < 40 else 7 * SECOND)
    job.shut_down()
    metrics = scrape.replay(tmp_path / "whole", 1)
    assert_agrees(metrics, tmp_path / "whole")
    assert metrics["job_seconds"]["stall"] == 0


def test_time_that_was_not_recorded_is_in_no_part(tmp_path, scrape):
    job = Job(tmp_path / "whole")
    job.start_up()
    for number in range(300):
        job.step()
        if number == 150:
            job.process.enter("paused")
            job.host(40 * SECOND)
            job.process.enter("recording")
    job.shut_down()
    metrics = scrape.replay(tmp_path / "whole", 3)
    assert_agrees(metrics, tmp_path / "whole")
    assert metrics["unrecorded_seconds"] == pytest.approx(40) and metrics["job_seconds"]["other"] < 0.01


def test_what_was_deleted_before_it_was_read_is_not_recorded(scrape):
    job = Job(scrape.trace)
    job.start_up()
    for segment in range(3):
        for _ in range(200):
            job.step()
        job.process.rotate()
        job.process.flush()
        if segment == 0:
            counted = seconds_of(scrape())
    job.shut_down()
    for segment in job.process.segments[:2]:
        segment.unlink()
    metrics = scrape()
    assert seconds_of(metrics) == pytest.approx(16 + 60 + 1, abs=0.01)
    assert metrics["unrecorded_seconds"] == pytest.approx(16 + 40 - counted, abs=0.11)


def test_a_call_reads_only_the_latest_steps_again(scrape):
    job = Job(scrape.trace)
    job.start_up()
    for _ in range(4):
        for _ in range(1000):
            job.step()
        job.process.rotate()
        job.process.flush()
        scrape()
        for segment in job.process.segments[:-2]:
            segment.unlink(missing_ok=True)
    [entry] = json.loads(scrape.state.read_text())["processes"].values()
    assert entry["step_overlap_bytes"] <= 16 << 10
    job.shut_down()
    metrics = scrape()
    assert (metrics["job_seconds"]["steps"], metrics["unrecorded_seconds"]) == (
        pytest.approx(400, abs=0.01),
        0,
    )


def test_a_wait_for_work_counts_as_it_passes_after_its_mark_has_gone(scrape):
    job = Job(scrape.trace, serves=True)
    job.start_up()
    for _ in range(100):
        job.step()
    job.rest(10 * SECOND)
    job.process.rotate()
    job.process.flush()
    assert scrape()["job_seconds"]["no_work"] == pytest.approx(5)
    job.process.segments[0].unlink()
    for minutes in (1, 2):
        job.host(60 * SECOND)
        job.process.flush()
        assert scrape()["job_seconds"]["no_work"] == pytest.approx(5 + 60 * minutes)
    for _ in range(100):
        job.step()
    job.rest(0)
    job.process.close()
    parts = scrape()["job_seconds"]
    assert (parts["no_work"], parts["steps"], parts["other"]) == pytest.approx((130, 20, 0), abs=0.01)


@pytest.mark.parametrize("serves", [False, True])
@pytest.mark.parametrize("frames", [1, 2, 5, 1000])
def test_omitted_steps_and_their_waits_count_once(tmp_path, scrape, frames, serves):
    """Frames end within the runs of marks, whose steps share the weight of the omitted ones."""
    job = Job(tmp_path / "whole", windows=True, serves=serves)
    job.start_up()
    for run in range(21):
        if run:
            job.omit(7, no_work_ns=serves * 300 * MS)
        for _ in range(17):
            job.step()
    if serves:
        job.rest(0)
    job.process.close()
    metrics = scrape.replay(tmp_path / "whole", frames)
    steps = 21 * 17 + 20 * 7
    # The step at which the window closed is not timed.
    assert metrics["steps"] == sum(metrics["kind_steps"].values()) == steps - 1
    assert metrics["step_seconds"] == pytest.approx((steps - 1) * STEP_NS / SECOND)
    assert metrics["job_seconds"]["steps"] == pytest.approx(steps * STEP_NS / SECOND, abs=0.01)
    waited = pytest.approx(serves * 20 * 0.3, abs=0.001)
    assert metrics.get("no_work_seconds", 0) == waited and metrics["job_seconds"]["no_work"] == waited
    assert_agrees(metrics, tmp_path / "whole")


@pytest.mark.parametrize("frames", [1, 3])
def test_steps_between_an_optimizers_omitted_marks_count_once(tmp_path, scrape, frames):
    life = between_windows(tmp_path / "whole", wall_ns=time.time_ns())
    for _ in range(30):
        life.idle(40 * MS)
        life.process.step_mark("omitted", life.process.now_ns - 1000, 50 * 40 * MS, omitted_steps=50)
        life.idle(49 * 40 * MS)
        for _ in range(4):
            life.steps(5)
            life.process.flush()
    life.close()
    metrics = scrape.replay(tmp_path / "whole", frames)
    assert_agrees(metrics, tmp_path / "whole")
    assert metrics["job_seconds"]["steps"] == pytest.approx((31 + 30 * 70) * 0.04, abs=0.05)
    # The steps of the window, and the one at which it closed, are not timed.
    assert metrics["steps"] == 19 + 30 * 70


def test_a_wait_does_not_count_on_while_the_mark_that_ends_it_is_held_back(scrape):
    job = Job(scrape.trace, windows=True, serves=True)
    job.start_up()
    for _ in range(100):
        job.step()
    job.rest(30 * SECOND)
    start_ns = job.process.now_ns
    job.host(2 * SECOND)
    scrape()
    job.process.step_mark("omitted", start_ns, 2 * SECOND, omitted_steps=20)
    for _ in range(20):
        job.step()
    job.rest(0)
    job.process.close()
    metrics = scrape()
    assert metrics["no_work_seconds"] == metrics["job_seconds"]["no_work"] == pytest.approx(30)
    assert metrics["job_seconds"]["steps"] == pytest.approx(14, abs=0.01)


def test_steps_without_marks_count_once_their_loop_has_lasted(tmp_path, scrape):
    loop = Loop(tmp_path / "whole", marks=False, wall_ns=time.time_ns())
    for number in range(2500):
        loop.step()
        if number % 250 == 249:
            loop.process.flush()
    loop.process.close()
    assert_agrees(scrape.replay(tmp_path / "whole", 1), tmp_path / "whole", 0.1)


def test_a_loop_of_the_start_up_is_not_taken_for_steps(tmp_path, scrape):
    job = Job(tmp_path / "whole")
    for _ in range(200):
        for line, name in enumerate(("draw", "scale"), 10):
            job.machine.launch(name, MS, at("fill", line))
        job.host(STEP_NS, at("fill", 12))
    metrics = scrape.replay(train(job).process.trace.folder, 2)
    assert_agrees(metrics, tmp_path / "whole")
    assert metrics["job_seconds"]["start_up"] == pytest.approx(36, abs=0.05)


def test_a_killed_process_gets_its_last_seconds_once_it_has_long_been_silent(scrape):
    job = Job(scrape.trace, wall_ns=time.time_ns() - (15 * 60 + 33 - 3) * SECOND)
    job.start_up()
    for _ in range(200):
        job.step()
    job.process.close(None)
    assert seconds_of(scrape()) < 16 + 20 - 4.9
    time.sleep(4)
    assert_agrees(scrape(), scrape.trace)


@pytest.mark.parametrize("steps_read", [0, 300, 600])
def test_a_summary_adds_only_what_its_trace_has_not(tmp_path, scrape, steps_read):
    job = Job(scrape.trace)
    job.start_up()
    for number in range(600):
        job.step(stalls=number in (100, 500))
        if number + 1 == steps_read:
            summarize(scrape.spool / "early.tps", scrape.trace)
            scrape()
    job.shut_down()
    summarize(scrape.spool / "node.tps", scrape.trace)
    (scrape.spool / "early.tps").unlink(missing_ok=True)
    shutil.move(scrape.trace, tmp_path / "whole")
    metrics = scrape()
    assert_agrees(metrics, tmp_path / "whole")
    assert metrics["stalls"] == {"garbage collection": 2}
    shutil.copytree(tmp_path / "whole", scrape.trace)
    assert scrape()["job_seconds"] == metrics["job_seconds"]


def test_a_wait_for_a_stalled_rank_has_that_ranks_cause(tmp_path, scrape):
    metrics = scrape.replay(train_with_ranks(tmp_path / "whole"), 3)
    assert_agrees(metrics, tmp_path / "whole")
    assert metrics["stall_seconds"] == {"garbage collection": pytest.approx(2 * STALL_NS / SECOND, abs=0.01)}


def test_a_front_end_without_kernels_is_no_part_of_its_job(tmp_path, scrape):
    job = Job(tmp_path / "whole", job="7")
    front_end = Job(tmp_path / "whole", job="7", pid=1, wall_ns=job.wall_ns)
    train(job)
    front_end.host(job.process.now_ns - front_end.process.now_ns)
    front_end.process.close()
    assert_agrees(scrape.replay(tmp_path / "whole", 5), tmp_path / "whole")


def as_version_2(state):
    """As the last release would have left it, for a process without a ledger."""
    names = "gpu_ns runs estimated_ns busy_ns idle_ns recording_ns elapsed_ns cupti overflow unreported"
    names += " unwritten untimed faults read rotated unreadable steps step_ns"
    [entry] = state["processes"].values()
    del entry["life"]
    entry["trace"]["values"] = [entry["trace"]["values"].get(name, 0) for name in names.split()]
    entry["summary"]["values"] = []
    return state | {"version": 2, "jobs": {}}


@pytest.mark.parametrize("ends_as", ["trace", "summary"])
def test_a_state_from_before_parts_counts_only_what_follows_it(scrape, ends_as):
    job = Job(scrape.trace)
    job.start_up()
    for number in range(400):
        job.step(stalls=number in (100, 300))
        if number == 199:
            job.process.flush()
            scrape()
            scrape.state.write_text(json.dumps(as_version_2(json.loads(scrape.state.read_text()))))
            scrape.metrics = {}
            assert "job_seconds" not in scrape()
    job.shut_down()
    if ends_as == "summary":
        summarize(scrape.spool / "node.tps", scrape.trace)
        shutil.rmtree(scrape.trace)
    metrics = scrape()
    assert metrics["steps"] == 400
    assert seconds_of(metrics) == pytest.approx(20 + 0.5 + 1, abs=0.001)
    known = {"steps": 20, "stall": 0.5, "shut_down": 1} if ends_as == "trace" else {}
    assert {part: seconds for part, seconds in metrics["job_seconds"].items() if seconds} == pytest.approx(
        known, abs=0.001
    )


def test_time_does_not_wait_for_more_than_a_call_can_read_again(scrape):
    job = Job(scrape.trace)
    job.start_up()
    for _ in range(100):
        job.step()
    dice = random.Random(1)
    for _ in range(12):
        job.process.range_id([dice.randbytes(1 << 18).hex() for _ in range(4)])
        job.host(10 * SECOND, at("post_process", 70))
    parts = scrape()["job_seconds"]
    assert (parts["steps"], parts["other"]) == pytest.approx((10, 115), abs=0.01)
    [entry] = json.loads(scrape.state.read_text())["processes"].values()
    assert entry["step_overlap_bytes"] <= 8 << 20
    job.shut_down()
    assert seconds_of(scrape()) == pytest.approx(report(scrape.trace)["whole_job"]["wall_ns"] / SECOND)
