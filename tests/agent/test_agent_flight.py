"""The flight recorder: what is kept between windows, and what the report makes of it."""

import subprocess
from pathlib import Path

import pytest

from support import ROOT, TPAGENT

SETTINGS = {"PYTHONPATH": ROOT / "python", "TPAGENT_EVERY": "1h"}
MS = 1_000_000


@pytest.fixture(scope="module")
def stalling(record_python):
    return record_python("stalling.py", "stalls", **SETTINGS)


def stalls_of(trace, activity):
    groups = [group for group in trace.report()["slow_steps"] if group["activity"] == activity]
    return [(group, step) for group in groups for step in group["steps"] if step["ns"] > 150 * MS]


@pytest.mark.parametrize(
    ("activity", "function"),
    [
        ("host code", "sleeping"),
        ("host code", "computing"),
        ("garbage collection", "collecting"),
        ("the GIL", "holding"),
    ],
)
def test_a_stall_between_windows_has_its_cause_and_line(stalling, activity, function):
    # A busy machine may keep the CPU from code that needs it, for most of its time.
    groups = [
        group
        for cause in (activity, "waiting for a CPU")
        for group, step in stalls_of(stalling, cause)
        if function in step["text"] or function in str(group["stack"])
    ]
    assert {group["part"] for group in groups} == {"stall"}


def test_a_stopped_process_is_not_blamed_on_the_line_that_it_stopped_at(stalling):
    assert stalls_of(stalling, "the process was not running")
    assert not [step for _, step in stalls_of(stalling, "host code") if "stopping" in step["text"]]
    assert max(shortage.stopped_ns for shortage in stalling.cpu_shortages) > 300 * MS


def test_samples_of_usual_steps_are_dropped(stalling):
    first_ns = stalling.process.state_changes[1].time_ns
    usual = [mark for mark in stalling.step_marks if mark.start_ns > first_ns and mark.tokens == 4096][4:]
    sampled = [
        mark
        for mark in usual
        if any(0 <= sample.time_ns - mark.start_ns <= mark.duration_ns for sample in stalling.flight_samples)
    ]
    # A busy machine may make some of them slow.
    assert len(sampled) < len(usual)
    assert stalling.totals.slow_steps >= 5
    assert stalling.totals.dropped_slow_steps == 0


def test_omitted_marks_are_counted_and_a_stall_among_them_is_kept(record_python):
    trace = record_python("stalling.py", "many", **SETTINGS)
    omitted = [mark for mark in trace.step_marks if mark.kind == "STEP_MARK_KIND_OMITTED"]
    written = len(trace.step_marks) - len(omitted)
    assert written < 80_000
    assert written + sum(mark.omitted_steps for mark in omitted) == trace.figure("made")
    steps = trace.report()["steps"]
    assert steps["count"] + steps["warm_up"] == pytest.approx(trace.figure("made"), abs=1500)
    ((_, stall),) = [pair for pair in stalls_of(trace, "host code") if "sleeping" in pair[1]["text"]]
    assert stall["step"] == trace.figure("made") - 50_000


@pytest.mark.skipif(
    not Path("/proc/self/schedstat").exists(), reason="the kernel does not count waits for a CPU"
)
def test_a_step_that_others_keep_from_the_cpu_is_blamed_on_that(record_python):
    trace = record_python("stalling.py", "crowded", **SETTINGS)
    # In a container with a quota, the rivals may use that up.
    assert stalls_of(trace, "waiting for a CPU") + stalls_of(trace, "CPU throttling")
    assert max(shortage.runnable_ns for shortage in trace.cpu_shortages) > 300 * MS


def test_a_pause_is_no_slow_step(record_python):
    trace = record_python("stalling.py", "pausing", TPAGENT, **SETTINGS)
    job = trace.report()["whole_job"]
    assert job["unrecorded_ns"] > 2000 * MS
    assert [
        step for group in trace.report()["slow_steps"] for step in group["steps"] if step["ns"] > 2000 * MS
    ] == []


def test_what_follows_the_last_step_is_sampled(record_python):
    trace = record_python("stalling.py", "ending", **SETTINGS)
    parts = {part["name"]: part for part in trace.report()["whole_job"]["parts"]}
    (cause,) = [cause for cause in parts["shut_down"]["causes"] if "computing" in cause["text"]]
    assert cause["ns"] > 200 * MS


def test_the_job_begins_with_its_process(record):
    trace = record("launch k", SLURM_RESTART_COUNT=2, TORCHELASTIC_RESTART_COUNT=1)
    header = trace.process.header
    assert 0 < header.age_ns < 60_000 * MS
    assert header.restarts == 3
    job = trace.report()["whole_job"]
    assert job["from_process_start"]
    assert job["parts"][0]["ns"] >= header.age_ns


@pytest.mark.plain_build
def test_a_preloaded_clock_does_not_age_the_process(record, tmp_path):
    source = """
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    int clock_gettime(clockid_t id, struct timespec *time)
    {
        int result = syscall(SYS_clock_gettime, id, time);
        time->tv_sec += id == CLOCK_BOOTTIME ? 100000 : 0;
        return result;
    }
    """
    library = tmp_path / "libclock.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    assert 0 < record("launch k", LD_PRELOAD=library).process.header.age_ns < 60_000 * MS
