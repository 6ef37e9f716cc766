"""torch.profiler keeps working. The plug-in "profiler" uses CUPTI as its library Kineto does."""

import pytest
from agent_harness import ANY, arguments_of, tpagent

RESUMED = "await kernel_records 1; await-more flushes 1"


def profile(work, library="profiler"):
    return f"call {library} profiler_start; {work}; sync; call {library} profiler_stop"


@pytest.mark.parametrize("library", ["profiler", "profiler_relro", "proton"])
@pytest.mark.parametrize("subscribes", [True, False], ids=["subscribing", "buffers-only"])
def test_the_profiler_sees_every_kernel_and_the_agent_resumes(record, library, subscribes):
    subscribe = f"call {library} profiler_subscribe" if subscribes else ""
    trace = record(
        f"plugin {library}; launch before count=10 ns=11; sync; {subscribe};"
        f"{profile('launch during count=1000; memset 4', library)}; {RESUMED}; now;"
        "launch after count=20 ns=22; sync; now"
    )
    assert (trace.figure("profiled_kernels"), trace.figure("profiled_callbacks")) == (1000, 1001 * subscribes)
    assert trace.durations == [11] * 10 + [22] * 20
    begin, end = trace.figures["now_ns"]
    assert all(begin <= run.start_ns <= end for run in trace.runs_of("after"))
    assert trace.process.states == ["STATE_RECORDING", "STATE_HANDED_OVER", "STATE_RECORDING"]
    assert trace.totals.skipped_runs == 1000
    assert trace.runs_accounted_for() == 1030


def test_the_gap_shows_in_the_coverage(record):
    trace = record(f"plugin profiler; launch k; sync; {profile('launch k; sleep 1000')}; {RESUMED}")
    assert trace.totals.elapsed_ns - trace.totals.recording_ns >= 1_000_000_000
    assert 0 < trace.report()["coverage"] < 0.9
    assert "coverage" in tpagent("report", trace.folder).stdout.lower()


@pytest.mark.parametrize("pause", ["", RESUMED], ids=["back-to-back", "apart"])
def test_a_schedule_of_several_cycles_works(record, pause):
    trace = record(
        "plugin profiler; init; call profiler profiler_subscribe;"
        f"repeat 4; launch between count=5; sync; {profile('launch during count=100+$i')}; {pause}; end;"
        f"{RESUMED}; launch last; sync; get runs"
    )
    assert trace.figures["profiled_kernels"] == [100, 101, 102, 103]
    assert (len(trace.runs_of("during")), len(trace.runs_of("last"))) == (0, 1)
    assert not pause or len(trace.runs_of("between")) == 20
    assert trace.runs_accounted_for() == trace.figure("runs")


def test_a_profiler_loaded_after_cuda_starts_works(record):
    # The agent looks for new libraries between one periodic flush and the next.
    trace = record(
        "launch before; sync; plugin profiler; await-more flushes 3; call profiler profiler_subscribe;"
        f"{profile('launch during count=50')}; {RESUMED}; launch after; sync"
    )
    assert trace.figure("profiled_kernels") == 50
    assert [run.geometry.name for run in trace.runs] == ["before", "after"]


def test_a_destroyed_profiler_gets_no_callback(record):
    trace = record(
        "plugin profiler; launch before; sync; atexit; launch late; sync; end;"
        "call profiler profiler_subscribe"
    )
    assert [run.geometry.name for run in trace.runs] == ["before", "late"]


def test_work_in_flight_at_the_hand_over_is_accounted_for(record):
    trace = record(
        f"plugin profiler; launch slow count=3 ns=100000000; {profile('launch k count=7')}; {RESUMED}",
        warnings=ANY,
    )
    assert trace.figure("profiled_kernels") == 7
    assert trace.runs_accounted_for() == 10


def test_other_threads_may_launch_through_a_hand_over(record):
    busy = "threads 3 detach=1; during 1500; launch busy ns=50000 stream=s$t; sync stream=s$t; end; end"
    cycle = "call profiler profiler_start; sleep 50; call profiler profiler_stop; sleep 250"
    trace = record(
        f"plugin profiler; init; {busy}; repeat 4; {cycle}; end; await threads_finished 3;"
        "sync; get runs; get restarts",
        warnings=ANY,
    )
    assert all(trace.figures["profiled_kernels"])
    assert trace.figure("restarts") == 1
    assert {run.duration_ns for run in trace.runs if run.timed} == {50_000}
    assert max(run.start_ns for run in trace.runs) < 2**59
    # A launch that is inside the driver as the records switch may fall on either side.
    assert abs(trace.runs_accounted_for() - trace.figure("runs")) <= 3 * 8


def test_what_is_loaded_and_captured_during_a_profile_keeps_its_context(record):
    work = (
        "module m; kernel f module=m; capture g stream=s; launch f stream=s ns=33 tag=4; end; instantiate e g"
    )
    trace = record(f"plugin profiler; launch k; sync; {profile(work)}; {RESUMED}; replay e; sync")
    (run,) = trace.runs_of("f")
    assert (arguments_of(run), run.node.site.kernel.module.size) == ((33, 4), 136)


def test_the_profiler_cannot_switch_off_the_agents_callbacks(record):
    trace = record(
        f"plugin profiler; init; call profiler profiler_subscribe; {profile('launch during')};"
        f"call profiler profiler_unsubscribe; {RESUMED}; launch after tag=6; sync;"
        f"{profile('launch during')}; {RESUMED}"
    )
    assert arguments_of(trace.runs_of("after")[0]) == (1000, 6)
    assert trace.figures["profiled_callbacks"] == [1, 0]


def test_the_agent_outlives_a_profiler_that_tears_cupti_down(record):
    trace = record(
        f"plugin profiler; launch before; sync; {profile('launch during')}; call profiler profiler_finalize;"
        f"{RESUMED}; launch after tag=6; sync; get finalized"
    )
    assert (arguments_of(trace.runs_of("after")[0]), trace.figure("finalized")) == ((1000, 6), 0)


@pytest.mark.parametrize(
    "variables", [{"TPAGENT_START": "paused"}, {"TPAGENT_BUDGET": "1%"}], ids=["paused", "budget"]
)
def test_the_profiler_works_in_continuous_mode(record, variables):
    work = "repeat 100; launch k count=10; sleep 10; end"
    trace = record(
        f"plugin profiler; launch k; sync; {profile(work)}; sleep 600; get kernel_records",
        warnings=ANY,
        **variables,
    )
    assert trace.figure("profiled_kernels") == 1000
    assert "TPAGENT_BUDGET" in variables or trace.figure("kernel_records") == 0


def test_exit_during_a_profile_ends_the_trace(record):
    trace = record("plugin profiler; launch k; sync; call profiler profiler_start; launch k; sync")
    assert (len(trace.runs), trace.totals.skipped_runs, trace.process.end.exit_status) == (1, 1, 0)


def test_the_agent_steps_back_from_a_tool_that_came_first(record):
    trace = record(
        "call profiler profiler_subscribe; call profiler profiler_start; launch k count=30; sync;"
        "call profiler profiler_stop",
        warnings=1,
    )
    assert (trace.figure("profiled_kernels"), trace.figure("profiled_callbacks")) == (30, 30)
    assert "CUPTI" in trace.warnings[0]
    assert not trace.folder.exists()


def test_a_profiler_that_uses_the_second_api_sees_every_kernel(record):
    trace = record(
        f"plugin proton_xla; launch before; sync; {profile('launch during count=70', 'proton_xla')};"
        f"{RESUMED}; launch after; sync"
    )
    assert trace.figure("profiled_kernels") == 70
    assert [run.geometry.name for run in trace.runs] == ["before", "after"]


# The sanitizers' own dlsym loses its caller's scope.
@pytest.mark.plain_build
def test_a_profilers_dlsym_searches_from_its_own_library(record):
    trace = record("plugin proton_xla; launch k; sync; call proton_xla search_own_scope")
    assert [trace.figure(f"found_{what}") for what in ("own", "next", "missing")] == [1, 1, 0]


def test_the_clock_is_taken_back_from_a_cupti_that_refuses_while_records_are_on(record):
    script = (
        f"plugin profiler; launch before; sync; {profile('launch during')}; {RESUMED}; launch after; sync"
    )
    trace = record(script, FAKE_CUDA="guards_clock=1", warnings=ANY)
    (after,) = trace.runs_of("after")
    assert 0 < after.start_ns - after.launch.time_ns < 10**9
    assert trace.figure("profiled_kernels") == 1
