"""Two ways in which switching CUPTI spoils records. Each is shown without the agent, then avoided with it."""

import pytest
from agent_harness import ANY, arguments_of

from support import fake

GRAPH = "graph g; repeat 4; add g k ns=2000000; end; instantiate e g"


def test_a_replay_without_records_overwrites_the_ends_of_the_last_recorded_one():
    result = fake.run(
        f"{GRAPH}; call profiler profiler_start; replay e count=3; call profiler profiler_pause;"
        "replay e; sync; call profiler profiler_stop; get overwritten_ends"
    )
    assert result.stdout.splitlines()[-1] == "overwritten_ends 4"


def test_replays_that_are_queued_at_a_stop_keep_their_times(record):
    cycle = "profiler start; replay e count=5; profiler stop; replay e count=5; sync"
    trace = record(f"{GRAPH}; repeat 3; {cycle}; end; await kernel_records 0")
    assert trace.durations == [2_000_000] * 60
    assert trace.runs_accounted_for() == 120


def test_the_last_replay_of_a_budget_window_keeps_its_times(record):
    graph = "graph g; repeat 200; add g k ns=10000; end; instantiate e g"
    trace = record(f"{graph}; during 2000; replay e; end; sync", warnings=ANY, TPAGENT_BUDGET="5%")
    assert "STATE_BETWEEN_WINDOWS" in trace.process.states
    assert set(trace.durations) == {10_000}


def test_a_replay_that_outlasts_a_hand_over_gets_no_false_time(record):
    trace = record(
        "plugin profiler; graph g; add g k ns=800000000; instantiate e g; replay e;"
        "call profiler profiler_start; call profiler profiler_stop; replay e; sync",
        warnings=ANY,
    )
    assert {run.duration_ns for run in trace.runs if run.timed} <= {800_000_000}
    assert trace.runs_accounted_for() == 2


def test_switching_a_launch_callback_under_a_thread_spoils_its_ids():
    result = fake.run(
        "plugin profiler; launch k; set launch_ns 600000000; threads 1 detach=1; launch k; end;"
        "await launching 1; sleep 10; call profiler profiler_subscribe; await threads_finished 1;"
        "get stuck_threads"
    )
    assert result.stdout == "stuck_threads 1\n"


@pytest.mark.parametrize(
    ("switch", "variables"),
    [
        ("profiler stop; sleep 30; profiler start", {}),
        ("sleep 30", {"TPAGENT_BUDGET": "5%"}),
        ("call profiler profiler_subscribe; sleep 30; call profiler profiler_unsubscribe", {}),
        ("call profiler profiler_start; call profiler profiler_stop; call profiler profiler_finalize", {}),
    ],
    ids=["pause", "budget", "guest-callbacks", "hand-over"],
)
def test_the_agent_never_switches_a_launch_callback(record, switch, variables):
    busy = "threads 1 detach=1; during 1000; launch k ns=100+$i; end; end"
    trace = record(
        f"plugin profiler; init; set launch_ns 200000; {busy}; repeat 5; {switch}; sleep 100; end;"
        "await threads_finished 1; sync; get stuck_threads",
        warnings=ANY,
        **variables,
    )
    assert trace.figure("stuck_threads") == 0
    joined = [run for run in trace.runs if run.timed and run.launch]
    assert joined
    assert all(arguments_of(run)[0] == run.duration_ns for run in joined)
