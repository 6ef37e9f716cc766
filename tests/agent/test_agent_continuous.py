"""Pausing, control through the trace folder, and recording in windows under a budget."""

import os
import time
from collections import Counter

import pytest
from agent_harness import ANY, arguments_of, range_path, tpagent, wait_for

from support.recording import Recording, frames

PAUSED = {"TPAGENT_START": "Paused"}


def ctl(session, *arguments, status=0):
    wait_for(lambda: list(session.folder.glob("*.tpt")), "a segment")
    return tpagent("ctl", session.folder, *arguments, status=status).stdout


def test_a_paused_start_records_nothing_and_counts_what_it_skipped(record):
    trace = record("launch k count=40; sync; get kernel_records", **PAUSED)
    assert (trace.runs, trace.figure("kernel_records"), trace.totals.skipped_runs) == ([], 0, 40)
    assert trace.process.states == ["STATE_PAUSED"]
    assert trace.report()["coverage"] == 0


def test_the_profiler_calls_bracket_exactly_their_launches(record):
    cycle = "launch outside count=3; profiler start; launch inside count=5; profiler stop; launch outside"
    trace = record(f"repeat 3; {cycle}; end; sync", **PAUSED)
    assert [(run.geometry.name, run.duration_ns) for run in trace.runs] == [("inside", 1000)] * 15
    assert trace.totals.skipped_runs == 12
    assert trace.runs_accounted_for() == 27


@pytest.mark.parametrize(
    "variables", [{}, PAUSED, {"TPAGENT_BUDGET": "20%"}], ids=["now", "paused", "budget"]
)
def test_switching_never_leaves_cupti_without_a_record_kind(record, variables):
    script = (
        "init; get restarts; repeat 5; profiler start; launch k; sleep 100;"
        "profiler stop; end; sync; get restarts"
    )
    assert record(script, **variables).figures["restarts"] == [1, 1]


def test_copies_outside_a_recording_period_are_left_out(record):
    trace = record(
        "launch k; copy 1; sync; profiler start; copy 2; sync; profiler stop; copy 3; sync", **PAUSED
    )
    assert [transfer.bytes for transfer in trace.transfers] == [2]


def test_repeated_profiler_calls_change_nothing(record):
    trace = record(
        "profiler start; launch a; profiler stop; profiler stop; launch b; profiler start;"
        "profiler start; launch c; sync"
    )
    assert [run.geometry.name for run in trace.runs] == ["a", "c"]


def test_a_kernel_that_runs_past_a_stop_has_its_true_duration(record):
    assert record("launch slow ns=700000000; profiler stop; sync").durations == [700_000_000]


def test_what_is_loaded_and_captured_while_paused_keeps_its_context(record):
    trace = record(
        "module m; kernel f module=m; push setup; capture g stream=s;"
        "launch f stream=s ns=33 tag=4; end; pop;"
        "instantiate e g; replay e count=6; push open; profiler start; replay e; sync",
        **PAUSED,
    )
    (run,) = trace.runs
    assert (arguments_of(run), range_path(run.node.range), run.node.site.kernel.module.size) == (
        (33, 4),
        ["setup"],
        136,
    )
    assert (range_path(run.launch.range), trace.totals.skipped_runs) == (["open"], 6)


def test_ctl_starts_and_stops_every_rank(start, tmp_path):
    sessions = [start("launch early; sync", tmp_path / "job", RANK=rank, **PAUSED) for rank in range(3)]
    wait_for(lambda: len(list((tmp_path / "job").glob("*.tpt"))) == 3, "three segments")
    for request, kernel, state in [
        ("status", "early", "paused"),
        ("start", "kept", "recording"),
        ("stop", "late", "paused"),
    ]:
        answer = ctl(sessions[0], request)
        assert answer.count(state) == 3
        for session in sessions:
            assert str(session.process.pid) in answer
            session.send(f"launch {kernel} count=2; sync")
    trace = [session.finish() for session in sessions][-1]
    assert sorted(run.geometry.name for run in trace.runs) == ["kept"] * 6
    assert trace.runs_accounted_for() == 21


def test_ctl_flush_returns_with_the_runs_on_disk(start):
    session = start("launch k; sync")
    for expected in (101, 201):
        session.send("launch k count=100; sync")
        ctl(session, "flush")
        assert len(Recording(session.folder).runs) == expected


@pytest.mark.parametrize(("request_", "variables"), [("start", PAUSED), ("stop", {})])
def test_a_request_for_a_while_undoes_itself(start, request_, variables):
    session = start("launch k; sync", **variables)
    began = time.monotonic()
    ctl(session, request_, "--for", "1s")
    session.send(f"await kernel_records {int(request_ == 'stop')}")
    assert time.monotonic() - began >= 1
    first, second, third = session.finish().process.states
    assert first == third != second


def test_ctl_fails_when_nobody_answers_and_a_later_job_ignores_its_request(start):
    session = start("launch k; sync")
    ctl(session, "stop")
    session.finish()
    ctl(session, "stop", status=1)
    later = start("launch k; sleep 700; launch later; sync", session.folder).finish()
    assert len(later.runs_of("later")) == 1


@pytest.mark.parametrize(
    "content",
    [b"", b"stop\n", b"0123456789abcdef halt 0\n", b"\xff" * 100_000, "link", "pipe"],
    ids=["empty", "short", "unknown", "huge", "link", "pipe"],
)
def test_a_control_file_that_is_no_request_is_ignored(start, tmp_path, content):
    session = start("launch k; sync")
    session.await_runs(1)
    if content == "link":
        (tmp_path / "elsewhere").write_text("0123456789abcdef stop 0\n")
        (session.folder / "control").symlink_to(tmp_path / "elsewhere")
    elif content == "pipe":
        os.mkfifo(session.folder / "control")
    else:
        (session.folder / "control").write_bytes(content)
    assert len(session.finish("sleep 700; launch k; sync", warnings=ANY).runs) == 2


def shares(pairs):
    totals = Counter()
    for name, nanoseconds in pairs:
        totals[name] += nanoseconds
    return {name: nanoseconds / totals.total() for name, nanoseconds in totals.items()}


@pytest.mark.plain_build
@pytest.mark.alone
def test_a_budget_samples_a_periodic_workload_without_bias(record):
    step = {"short": (400, 2000), "medium": (20, 30_000), "long": (1, 600_000)}
    capture = "".join(f"launch {name} stream=s count={count} ns={ns};" for name, (count, ns) in step.items())
    trace = record(
        f"module m; kernel long module=m; capture g stream=s; {capture} end; instantiate e g;"
        "during 8000; replay e; end; sync; get runs",
        # On a busy machine the GPU waits for these replays, and the agent rightly warns of the budget.
        warnings=ANY,
        TPAGENT_BUDGET="2%",
    )
    report = trace.report()
    assert 0 < report["coverage"] < 0.5
    assert report["executions"] == len(trace.runs) < trace.figure("runs") / 2
    assert (report["dropped"], report["untimed"]) == (0, 0)
    estimated = shares((run.geometry.name, run.duration_ns * run.window.weight) for run in trace.runs)
    assert estimated == pytest.approx(
        shares((name, count * ns) for name, (count, ns) in step.items()), abs=0.02
    )
    assert sum(run.window.weight for run in trace.runs) == pytest.approx(trace.figure("runs"), rel=0.35)
    assert all(run.node.site.kernel.name == run.geometry.name for run in trace.runs)
    assert trace.runs_of("long")[0].node.site.kernel.module.hash
    assert "estimate" in tpagent("report", trace.folder).stdout.lower()

    starts = sorted({run.window.number: run.start_ns for run in trace.runs}.values())
    gaps = [later - earlier for earlier, later in zip(starts, starts[1:], strict=False)]
    assert len(gaps) >= 3
    assert max(gaps) > 1.1 * min(gaps)


@pytest.mark.plain_build
def test_a_program_with_few_launches_is_covered_more_than_a_busy_one(record):
    def coverage(count):
        graph = f"graph g; repeat {count}; add g k ns=1000; end; instantiate e g"
        return record(
            f"{graph}; during 3000; replay e; sleep 5; end; sync", warnings=ANY, TPAGENT_BUDGET="5%"
        ).report()["coverage"]

    assert coverage(1) > 2 * coverage(2000)


def test_modules_and_captures_between_windows_are_all_seen(record):
    one = (
        "module m$i text=$i; kernel f module=m$i name=f$i; capture g$i stream=s;"
        "launch f stream=s ns=100+$i; end; instantiate e$i g$i"
    )
    trace = record(
        f"repeat 20; {one}; launch busy count=5000 ns=10; sleep 50; end; during 2500; repeat 20;"
        "replay e$i; end; sleep 1; end; sync",
        warnings=ANY,
        TPAGENT_BUDGET="1%",
    )
    assert "STATE_BETWEEN_WINDOWS" in trace.process.states
    assert sum(not event.module.lazy and not event.module.library for event in trace.module_events) == 20
    replayed = [run for run in trace.runs if run.node]
    assert len({run.geometry.name for run in replayed}) == 20
    assert all(
        arguments_of(run)[0] == run.duration_ns and run.node.site.kernel.module.hash for run in replayed
    )


@pytest.mark.plain_build
# Only a thread that has a core to itself launches fast enough.
@pytest.mark.alone
def test_a_budget_that_cannot_be_met_gets_one_warning(start):
    busy = "set launch_ns 4000; threads 1 detach=1; during 100000; launch k count=1000 ns=10; end; end"
    session = start(busy, TPAGENT_BUDGET="2%")

    def has_warned():
        return any(
            b"cannot be met" in frame for path in session.folder.glob("*.tpt") for frame in frames(path)
        )

    wait_for(has_warned, "the warning")
    assert "TPAGENT_BUDGET=2%" in session.finish("sleep 1000", warnings=1).warnings[0]


def test_ctl_stops_a_job_under_a_budget(start):
    session = start("launch k; sync", TPAGENT_BUDGET="5%")
    assert "paused" in ctl(session, "stop")
    trace = session.finish("during 1500; launch late; sleep 5; end; sync")
    assert trace.runs_of("late") == []
