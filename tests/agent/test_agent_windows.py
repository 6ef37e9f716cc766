"""TPAGENT_START=dormant and TPAGENT_EVERY. The fake CUPTI aborts where a detach would harm a real program."""

import time

import pytest
from agent_harness import ANY, tpagent, wait_for

from support import fake

EVERY = {"TPAGENT_EVERY": "300ms", "TPAGENT_STEP": "step"}
GRAPH = "graph g; add g first ns=3000; add g second ns=5000; instantiate e g"


def stepping(milliseconds, work="launch k count=3", pause=2):
    return f"during {milliseconds}; push step; {work}; sync; sleep {pause}; pop; end"


def step_until_detached(session, count, work="launch k count=3"):
    def has_detached():
        session.send(f"{stepping(100, work)}; get finalized")
        return int(session.printed.split()[-1]) >= count

    wait_for(has_detached, f"{count} detaches")


def causes(trace):
    return {run.window.cause.removeprefix("WINDOW_CAUSE_") for run in trace.runs}


def test_a_dormant_agent_leaves_cupti_to_others(record):
    script = "plugin profiler; launch k; sync; get subscribers; call profiler profiler_start; launch k; sync;"
    trace = record(f"{script} call profiler profiler_stop", TPAGENT_START="dormant", warnings=ANY)
    assert (trace.figure("subscribers"), trace.figure("profiled_kernels"), trace.runs) == (0, 1, [])


def test_a_dormant_agent_times_older_graphs_when_asked_and_invents_no_context(start):
    session = start(f"{GRAPH}; replay e; sync", TPAGENT_START="dormant")
    session.await_idle()
    tpagent("ctl", session.folder, "start")
    trace = session.finish("replay e count=2; launch k; sync")
    assert trace.durations == [3000, 5000, 3000, 5000, 1000]
    assert [bool(run.origin.site) for run in trace.runs] == [False] * 4 + [True]


@pytest.mark.parametrize("work", ["launch k count=3", "replay e; launch k"])
def test_windows_hold_whole_steps_and_every_step_is_timed(start, work):
    session = start(GRAPH, **EVERY)
    step_until_detached(session, 4, work)
    trace = session.finish("get runs")
    report = trace.report()
    assert {"START_UP", "SCHEDULE"} <= causes(trace)
    assert len(trace.step_marks) == trace.figure("runs") / 3 > len(trace.runs) / 3
    assert (report["dropped"], report["untimed"], len(trace.runs) % 3) == (0, 0, 0)
    assert report["steps"]["compute_ns"] == (3000 if "count" in work else 9000)
    assert trace.totals.detaches >= 4


WAITING = "push step; launch first; launch long ns=30000000; launch last; sync; pop"
UNMARKED = {"TPAGENT_EVERY": "300ms"}
DORMANT = {"TPAGENT_START": "dormant"}


def until_detached(count, turn):
    """The program keeps its own pace: pauses for the test would look like a change in its step time."""
    return f"until finalized {count}; {turn}; end"


def whole_steps_by_window(trace):
    windows = {}
    for run in trace.runs:
        if run.window.cause != "WINDOW_CAUSE_START_UP" and run.launch:
            windows.setdefault(run.window.number, []).append(run.geometry.name)
    return {number: " ".join(names).count("first long last") for number, names in windows.items()}


@pytest.mark.parametrize("start_mode", [{}, DORMANT], ids=["now", "dormant"])
@pytest.mark.parametrize("marks", [EVERY, UNMARKED], ids=["marked", "unmarked"])
def test_a_loop_that_waits_for_the_gpu_gets_whole_steps_from_each_window(start, marks, start_mode):
    session = start(f"init; {until_detached(6, WAITING)}", **marks | start_mode)
    trace = session.finish("get lost_threads")
    steps = whole_steps_by_window(trace)
    assert trace.figure("lost_threads") == 0
    assert min(steps.get(number, 0) for number in range(2, 6)) >= 3
    assert trace.report()["steps"]["compute_ns"] == 30_002_000


def test_a_requested_window_holds_whole_steps_without_marks_too(start):
    session = start(WAITING, TPAGENT_EVERY="30d", **DORMANT)
    session.await_idle()
    tpagent("ctl", session.folder, "start")
    session.send(until_detached(1, WAITING))
    assert " ".join(run.geometry.name for run in session.finish().runs).count("first long last") >= 3


@pytest.mark.parametrize("before", ["sleep 0", "init"], ids=["first", "second"])
def test_a_window_that_opens_while_a_context_is_created_waits_for_it(start, before):
    session = start(f"{before}; set creation_ms 1500", **DORMANT)
    session.send("threads 1 detach=1; device 1; end; await creating 1")
    wait_for(session.folder.exists, "the writer to make the folder")
    tpagent("ctl", session.folder, "start", "--timeout", "60")
    trace = session.finish("until kernel_records 1; launch early; sync; end; device 1; launch k; sync")
    assert [run.duration_ns for run in trace.runs_of("k")] == [1000]


def test_a_window_that_falls_due_in_one_long_wait_costs_no_later_one(start):
    session = start("init", **EVERY)
    session.send(until_detached(1, WAITING))
    session.send("launch endless ns=1500000000; sync; get finalized")
    session.send(until_detached(int(session.printed.split()[-1]) + 3, WAITING.replace("long", "late")))
    trace = session.finish("get lost_threads")
    assert (trace.figure("lost_threads"), trace.report()["dropped"]) == (0, 0)
    assert len(trace.runs_of("late")) >= 8


LOADER = "threads 1 detach=1; during 60000; memset 8 stream=loader; sleep 1; end; end"


def test_a_helper_thread_does_not_begin_the_records_under_the_launchers_wait(start):
    session = start(f"{WAITING}; {LOADER}; {until_detached(4, WAITING)}", **UNMARKED)
    trace = session.finish("get finalized; exit 0")
    assert min(whole_steps_by_window(trace).get(number, 0) for number in range(2, 4)) >= 3


def test_a_thread_that_is_lost_all_the_same_is_back_in_the_next_window(start):
    # No launch has been seen yet, so the loader's call begins the records, during the wait.
    session = start(f"{LOADER}; launch long ns=1500000000; sync", **UNMARKED | DORMANT)
    session.send(until_detached(4, WAITING))
    trace = session.finish("get lost_threads; exit 0")
    assert trace.figure("lost_threads") >= 1
    assert max(whole_steps_by_window(trace).values()) >= 3


def test_ids_count_on_although_cuptis_start_again(start):
    session = start("init", **EVERY)
    step_until_detached(session, 4, "copy 8; launch k")
    trace = session.finish()
    ids = [launch.correlation for launch in trace.launches]
    assert ids == sorted(set(ids))
    assert all(run.launch.time_ns <= run.start_ns for run in trace.runs)
    assert trace.totals.lost_contexts == 0


def test_a_rank_subscribes_only_while_it_is_held_at_a_steps_end(start):
    session = start("init", WORLD_SIZE=2, RANK=0, **EVERY)
    step = "push step; get subscribers; launch k; sleep 40; get subscribers; sync; pop"
    session.send(until_detached(4, step))
    seen = session.finish().figures["subscribers"]
    assert {0, 1} == set(seen)
    assert (0, 1) not in set(zip(seen[::2], seen[1::2], strict=True))


def test_a_graph_that_may_have_changed_meanwhile_gets_no_stale_context(start):
    session = start("graph g; add g k tag=1; instantiate e g", **EVERY)
    step_until_detached(session, 1, "replay e")
    session.send("set-exec-node e g 0 k tag=2 ns=7000")
    step_until_detached(session, 3, "replay e")
    changed = [run for run in session.finish().runs if run.duration_ns == 7000]
    assert changed
    assert all(not run.origin.arguments or run.origin.arguments.raw[8] == 2 for run in changed)


def test_a_slowdown_opens_a_window_at_once(start):
    session = start(stepping(1500), TPAGENT_EVERY="30000m", TPAGENT_STEP="step")
    session.send(stepping(5000))
    session.send(stepping(4000, pause=20))
    trace = session.finish()
    assert causes(trace) == {"START_UP", "SHIFT"}


def test_the_ranks_of_a_job_take_their_windows_together(start):
    ranks = [
        start("init", TPAGENT_JOB="7", RANK=rank, WORLD_SIZE=2, **EVERY | {"TPAGENT_EVERY": "1s"})
        for rank in (0, 1)
    ]
    for rank in ranks:
        rank.process.stdin.write(stepping(4500).replace(";", "\n") + "\n")
        rank.process.stdin.flush()
        time.sleep(0.3)
    traces = [rank.finish() for rank in ranks]
    starts = [
        [change.time_ns for change in trace.process.state_changes if change.state == "STATE_RECORDING"][1:]
        for trace in traces
    ]
    assert sum(any(abs(a - b) < 50e6 for b in starts[1]) for a in starts[0]) >= 2
    assert all(trace.totals.detaches >= 2 for trace in traces)


def beside(work):
    return f"threads 1 detach=1; during 2500; {work} stream=other; sleep 1; end; end"


@pytest.mark.parametrize(
    ("before", "variables", "reason"),
    [
        (beside("launch k"), {}, "several threads launch"),
        (f"instantiate f g; {beside('replay f')}", {}, "several threads replay"),
        ("device 1; launch k; device 0", {}, "several GPUs"),
        (
            "call profiler profiler_start; call profiler profiler_stop",
            {},
            "another profiler",
        ),
        ("init", {"TPAGENT_COLLECT": "all,lines"}, "line samples"),
        ("init", {"TPAGENT_CUPTI": fake.CUPTI_12}, "older than CUDA 12.8"),
        ("init", {"WORLD_SIZE": 2, "RANK": 0, "TPAGENT_STEP": "absent"}, "collectives may be running"),
        ("launch ncclFutureKernel", {"TPAGENT_STEP": "absent"}, "collectives may be running"),
    ],
    ids=lambda value: value if isinstance(value, str) and ";" not in value else "",
)
def test_where_detaching_is_unsafe_it_stays_attached_and_says_why_once(record, before, variables, reason):
    work = "replay e" if "replay" in reason else "launch k"
    plugin = "plugin profiler;" if "profiler" in before else ""
    trace = record(
        f"{plugin} {GRAPH}; {before}; {stepping(2000, work)}; get finalized",
        warnings=ANY,
        **EVERY | variables,
    )
    (warning,) = (line for line in trace.warnings if "stays attached" in line)
    assert reason in warning
    assert trace.figure("finalized") == 0
    assert reason in tpagent("report", trace.folder).stdout.replace("\n    ", " ")


def test_it_waits_for_an_open_capture(start):
    capture = "capture g stream=s; launch k stream=s; during 1500; push step; launch k; sleep 2; pop; end"
    session = start(f"launch k; {capture}; get finalized; end", **EVERY)
    step_until_detached(session, 1)
    assert session.finish().figures["finalized"][0] == 0


def test_it_does_not_detach_under_a_kernel_that_never_ends(record):
    script = (
        "launch stuck ns=endless stream=s; during 1500; push step; launch k; sleep 2; pop; end; get finalized"
    )
    assert record(f"{script}; exit 0 now=1", warnings=ANY, **EVERY).figure("finalized") == 0


@pytest.mark.parametrize(
    "hazard",
    [
        f"{GRAPH}; call profiler profiler_start; call profiler profiler_stop; replay e",
        "init; set launch_ns 2000000000; threads 1 detach=1; launch k; end; await launching 1",
        "capture g stream=s",
        "call profiler profiler_start; launch k ns=endless",
    ],
    ids=["unrecorded-replay", "overlapping-launch", "capture", "endless-kernel"],
)
def test_the_fake_knows_each_hazard(hazard):
    assert (
        "fake CUDA misused" in fake.run(f"plugin profiler; {hazard}; call profiler profiler_finalize").stderr
    )
