"""Forks, exits, signals and sudden death."""

import signal
import subprocess
import time

import pytest
from agent_harness import ANY, range_path, tpagent, via_path

from support import TPAGENT, fake
from support.recording import Recording

# The promised two seconds, and some for a busy machine to reap the process.
EXIT_LIMIT_NS = 2_500_000_000
NO_CUDA_IN_CHILD = "CUDA_ERROR_NOT_INITIALIZED"
# GCC 12's sanitizers do not lock their allocator around fork. A child that allocates then hangs if one of
# the parent's threads was doing so, with or without the agent.
allocates_after_fork = pytest.mark.plain_build


def test_a_process_that_loads_no_kernel_writes_nothing(record):
    assert not record("init; push r; copy 8; pop; sync; sleep 500").folder.exists()


@allocates_after_fork
@pytest.mark.parametrize("ending", ["exit 0", "exit 0 now=1", "exec /bin/true"])
def test_a_forked_child_neither_hangs_nor_repeats_records(record, ending):
    child = f"fork; push child; launch k; pop; {ending}; end"
    trace = record(
        f"push parent; launch k count=10; {child}; launch k count=5; pop; sync", output=[NO_CUDA_IN_CHILD]
    )
    assert (len(trace.processes), len(trace.launches)) == (1, 15)
    assert [span.range.text for span in trace.spans] == ["parent"]
    assert trace.complete_report()["executions"] == 15


@allocates_after_fork
def test_forking_while_other_threads_take_the_slow_path_never_hangs(record):
    busy = (
        "threads 3 detach=1; during 60000; module m$t text=$i; kernel k$t module=m$t;"
        "launch k$t; unload-module m$t; end; end"
    )
    trace = record(f"init; mark m; {busy}; repeat 40; fork; push child; pop; end; end", warnings=ANY)
    assert len(trace.processes) == 1


def test_a_child_forked_before_cuda_starts_records_as_itself(record):
    trace = record("push r; repeat 2; fork; launch k ns=10+$i; sync; end; end; launch k ns=12; sync")
    assert trace.durations == [10, 11, 12]
    assert len({process.header.pid for process in trace.processes}) == 3
    assert {run.launch.site.thread for run in trace.runs} == {
        process.header.pid for process in trace.processes
    }


def test_a_short_worker_that_ends_with_underscore_exit_loses_nothing(record):
    trace = record("repeat 2; fork; launch k count=200; sync; exit 0 now=1; end; end")
    assert [(process.totals.runs, process.end.exit_status) for process in trace.processes] == [(200, 0)] * 2


def test_a_child_that_executes_a_cuda_program_has_its_own_segments(record, tmp_path):
    (tmp_path / "child").write_text("launch inner count=3\nsync\n")
    trace = record(f"launch outer; fork; exec {fake.PROGRAM} child; end; sync")
    assert sorted(process.totals.runs for process in trace.processes) == [1, 3]


def test_no_descriptor_of_the_agent_is_inherited(start, tmp_path):
    listing = "fork; exec /bin/ls /proc/self/fd; end"
    session = start("launch k; sync")
    session.await_runs(1)
    bare = start("launch k; sync", CUDA_INJECTION64_PATH=None).finish(listing, output=ANY)
    session.finish(listing, output=bare.output)


def test_a_program_that_closes_every_descriptor_keeps_its_own_files_clean(record_python, tmp_path):
    record_python("close_descriptors.py", tmp_path, warnings=ANY, output=["clean"])


@pytest.mark.parametrize("method", [pytest.param("fork", marks=allocates_after_fork), "spawn", "forkserver"])
def test_multiprocessing_workers_write_only_if_they_load_a_kernel(record_python, method):
    trace = record_python("workers.py", method)
    assert sorted(process.totals.runs for process in trace.processes) == ([2] if method == "fork" else [1, 2])


@allocates_after_fork
def test_dataloader_workers_write_nothing(record_python):
    trace = record_python("data_loader.py")
    assert (len(trace.processes), len(trace.runs)) == (1, 8)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 0), ("exit 7", 7), ("threads 1; exit 5; end", 5), ("exit 3 now=1", 3)],
    ids=["return", "exit", "thread", "_exit"],
)
def test_an_exit_keeps_its_status_and_every_run(record, ending, status):
    trace = record(f"launch k count=100; sync; {ending}", status=status)
    assert trace.process.end.exit_status == status
    assert trace.complete_report()["executions"] == 100


@pytest.mark.parametrize("attempt", range(3))
@pytest.mark.alone
def test_main_may_return_while_other_threads_launch(record, attempt):
    busy = (
        "threads 4 detach=1; during 60000; push r$i; launch k stream=s$t ns=100000;"
        "sync stream=s$t; pop; end; end"
    )
    trace = record(f"launch k; push r; pop; {busy}; sleep {50 + 100 * attempt}; now", warnings=ANY)
    assert time.monotonic_ns() - trace.figure("now_ns") < EXIT_LIMIT_NS
    assert trace.process.end.exit_status == 0
    assert trace.report()["executions"] > 0


@pytest.mark.parametrize(
    "script",
    ["atexit; {late}; end; launch k", "launch k; atexit; {late}; end", "destructor; {late}; end; launch k"],
    ids=["handler-before-cuda", "handler-after-cuda", "destructor"],
)
def test_launches_during_exit_are_recorded(record, script):
    trace = record(script.format(late="push bye; launch late count=3; pop; sync"))
    assert [range_path(run.launch.range) for run in trace.runs_of("late")] == [["bye"]] * 3
    assert trace.complete_report()["executions"] == 4


def test_a_device_reset_loses_nothing(record):
    trace = record(
        "module m; kernel f module=m name=old; launch f; launch k; reset;"
        "module m; kernel f module=m name=new; launch f; launch k; sync"
    )
    assert [run.launch.site.kernel.name for run in trace.runs] == ["old", "k", "new", "k"]
    assert trace.complete_report()["executions"] == 4


def test_work_still_running_at_exit_is_accounted_for(record):
    trace = record("launch k count=5 ns=20000000", warnings=ANY)
    assert trace.runs_accounted_for() == 5
    assert {run.duration_ns for run in trace.runs if run.timed} <= {20_000_000}


@pytest.mark.alone
def test_a_kernel_that_never_ends_delays_exit_by_under_two_seconds(record):
    trace = record("launch k count=4; launch spin ns=endless; launch k; now", warnings=ANY)
    assert time.monotonic_ns() - trace.figure("now_ns") < EXIT_LIMIT_NS
    report = trace.report()
    assert (report["executions"], report["untimed"] + report["dropped"]) == (4, 2)


@pytest.mark.alone
def test_a_disk_that_hangs_delays_exit_by_under_two_seconds(record):
    trace = record(
        "plugin faults; launch k; sync; call faults disk_delay 600000; sleep 500; launch k; now", warnings=ANY
    )
    assert time.monotonic_ns() - trace.figure("now_ns") < EXIT_LIMIT_NS


def test_the_agent_installs_no_signal_handler(start):
    def dispositions(session):
        with open(f"/proc/{session.process.pid}/status") as status:
            masks = [line.split() for line in status if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
        # glibc takes two real-time signals once there is a second thread.
        return {name: int(mask, 16) & (2**31 - 1) for name, mask in masks}

    assert dispositions(start("launch k; sync")) == dispositions(
        start("launch k; sync", CUDA_INJECTION64_PATH=None)
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_the_agents_threads_take_no_signal_that_the_program_waits_for(record, number):
    trace = record(f"launch k; sync; block {number}; raise {number}; sleep 100; sigwait")
    assert trace.figure("signal") == number


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_run_forwards_signals_and_returns_the_commands_status(tmp_path, number):
    (tmp_path / "script").write_text(f"launch k\nsync\nblock {number}\necho ready\nsigwait\nexit 9\n")
    command = [TPAGENT, "run", "-o", tmp_path / "trace", "--", fake.PROGRAM, tmp_path / "script"]
    with subprocess.Popen(command, env=fake.environment(), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        assert process.communicate(timeout=fake.TIMEOUT)[0] == f"signal {number}\n"
    assert process.returncode == 9
    assert len(Recording(tmp_path / "trace").runs) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGABRT])
@pytest.mark.alone
def test_sudden_death_loses_at_most_the_last_second(record, number):
    trace = record(
        f"during 1600; launch k; now; sleep 10; end; now; raise {number}; sleep 10000", status=-number
    )
    *launched, died = trace.figures["now_ns"]
    assert len(trace.runs) >= sum(at < died - 1_000_000_000 for at in launched) > 0
    assert trace.process.end is None
    result = tpagent("report", trace.folder)
    assert "did not end cleanly" in result.stdout + result.stderr


@pytest.mark.alone
def test_a_stream_that_is_never_idle_still_reaches_the_disk(record):
    trace = record("repeat 200; launch k ns=10000000; end; sleep 1700; raise 9; sleep 10000", status=-9)
    assert len(trace.launches) == 200


@pytest.mark.parametrize("ending", ["exit 1", "sleep 1000; raise 6; sleep 10000"], ids=["exit", "abort"])
def test_after_a_device_assert_the_last_launches_are_shown_with_their_stacks(record, ending):
    trace = record(
        f"launch fine count=3; sync; sleep 700; via ab; launch culprit ns=assert; end; sync; {ending}",
        status=1 if ending == "exit 1" else -signal.SIGABRT,
        warnings=ANY,
        output=["CUDA_ERROR_ASSERT"],
    )
    assert (trace.launches[-1].site.kernel.name, via_path(trace.launches[-1].site)) == ("culprit", "ab")
    report = tpagent("report", trace.folder).stdout
    assert "culprit" in report
    assert "frame_beta" in report
    if ending == "exit 1":
        assert trace.totals.device_fault == "CUDA_ERROR_ASSERT"
        assert trace.runs_accounted_for() == 4


@pytest.mark.parametrize(
    ("code", "name"), [(226, "CUDA_ERROR_CONTAINED"), (721, "CUDA_ERROR_TENSOR_MEMORY_LEAK")]
)
def test_newer_device_faults_are_named(record, code, name):
    trace = record(f"set fault_code {code}; launch culprit ns=assert; sync", warnings=ANY, output=[name])
    assert trace.totals.device_fault == name
