"""Starting and stopping the recording of a running job."""

import time

import pytest

from support.gpu import python, scenario


def start_job(lab, name="job", **variables):
    job = lab.start(name, scenario("obey"), **variables)
    job.ask("launch 1")
    return job


def test_ctl_starts_and_stops_every_rank(lab):
    trace = lab.folder / "rank0.trace"
    ranks = [start_job(lab, f"rank{n}", TPAGENT_START="paused", TPAGENT_DIR=trace, RANK=n) for n in (0, 1)]
    # A paused process makes its folder on the writer's next turn.
    time.sleep(0.5)
    assert lab.tpagent("ctl", trace, "status").output.count("paused") >= 2
    for request, count in [("start", 10), ("stop", 100), ("start", 1000)]:
        lab.tpagent("ctl", trace, request)
        for rank in ranks:
            rank.ask(f"launch {count}")
    lab.tpagent("ctl", trace, "flush")
    assert ranks[0].recording.report()["executions"] == 2 * 1010
    for rank in ranks:
        assert rank.finish().messages == []
    assert ranks[0].recording.runs_accounted_for() == 2 * 1111
    assert 0 < ranks[0].recording.report()["coverage"] < 1
    lab.tpagent("ctl", trace, "status", status=1)


def test_ctl_start_for_a_while(lab):
    job = start_job(lab, TPAGENT_START="paused")
    time.sleep(0.5)
    lab.tpagent("ctl", job.trace, "start", "--for", "2s")
    job.ask("launch 10")
    time.sleep(2.6)
    job.ask("launch 100")
    assert job.finish().recording.report()["executions"] == 10


def test_cuda_profiler_start_and_stop(lab):
    job = start_job(lab, TPAGENT_START="paused")
    for line in [
        "profiler-start",
        "launch 10",
        "profiler-stop",
        "launch 100",
        "profiler-start",
        "launch 1000",
    ]:
        job.ask(line)
    report = job.finish().recording.report()
    assert (report["executions"], report["dropped"], report["untimed"]) == (1010, 0, 0)
    assert job.recording.runs_accounted_for() == 1111


@pytest.mark.alone
def test_a_windows_last_replay_keeps_its_times(lab, note):
    """Replays between windows would stretch its kernels' times to the next flush."""
    program = lab.start("windows", python("training.py", "decode"), TPAGENT_BUDGET="5%")
    for _ in range(1500):
        program.ask()
    report = program.finish().recording.report()
    replayed = [run.duration_ns for run in program.recording.runs if run.node]
    windows = program.recording.last_totals().windows
    note(f"{len(replayed)} replayed runs in {windows} windows, the longest {max(replayed)} ns")
    assert windows >= 5 and (report["dropped"], report["untimed"]) == (0, 0)
    assert max(replayed) < 500e3


def test_windows_lose_nothing_while_threads_are_launching(lab, note):
    """The autograd thread and the main one are inside CUDA calls as each window opens and closes."""
    program = lab.start("windows", python("training.py", "eager"), TPAGENT_BUDGET="3%")
    for _ in range(200):
        program.ask()
    report = program.finish().recording.report()
    windows = program.recording.last_totals().windows
    note(f"{report['executions']} runs in {windows} windows, {report['untimed']} untimed")
    assert windows >= 10 and report["executions"] > 1000
    assert report["dropped"] == 0
    assert sum(run.launch is None for run in program.recording.runs) == 0
