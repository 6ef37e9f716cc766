"""Forks, exits, signals and sudden death: the program behaves as without the agent, and the data survives."""

import random
import signal
import sys
import time

import pytest

from support import AGENT, TPAGENT
from support.gpu import python, scenario


def run_both_ways(lab, command):
    bare, recorded = lab.start_bare("bare", command), lab.start("recorded", command)
    recorded.finish(bare.finish(None).status, timeout=30)
    assert recorded.output == bare.output
    return recorded


@pytest.mark.parametrize(
    "ending",
    [
        "return_from_main",
        "exit_from_thread",
        "device_reset",
        "launch_in_exit_handler",
        "fork",
        "underscore_exit",
    ],
)
def test_clean_endings_lose_nothing(lab, ending):
    program = run_both_ways(lab, scenario(ending))
    assert (program.status, program.messages) == (7, [])
    assert program.recording.complete_report()["executions"] == 100
    assert [process.end.exit_status for process in program.recording.processes] == [7]


def test_launch_in_a_static_destructor(lab, note):
    program = run_both_ways(lab, scenario("launch_in_static_destructor"))
    made = 1 + int(program.output)
    note(f"{made} runs made, {len(program.recording.runs)} recorded")
    assert program.recording.runs_accounted_for() == made


def test_return_while_threads_launch(lab):
    for program in [lab.start(f"attempt{n}", scenario("return_while_launching")) for n in range(4)]:
        assert program.finish(7, timeout=30).recording.report()["executions"] > 0
        assert program.recording.processes[0].end


def test_no_file_without_a_kernel(lab):
    assert not list(lab.record(scenario("no_kernel"), status=7).trace.glob("*.tpt"))


@pytest.mark.alone
def test_exit_behind_a_running_kernel(lab, note):
    program = lab.start("recorded", scenario("exit_behind_kernel"))
    program.read_line()
    start = time.monotonic()
    program.finish(7)
    recorded = time.monotonic() - start
    bare = 0
    # A driver that itself waits for the kernel would make the bare run slow, so it runs only if needed.
    if recorded > 2:
        unwatched = lab.start_bare("bare", scenario("exit_behind_kernel"))
        unwatched.read_line()
        start = time.monotonic()
        unwatched.finish(7)
        bare = time.monotonic() - start
    note(f"exit took {recorded:.2f} s" + (f", and {bare:.2f} s without the agent" if bare else ""))
    assert recorded - bare <= 2
    assert sum(run.timed for run in program.recording.runs_of("counted")) == 100
    assert program.recording.runs_accounted_for() == 101


def test_an_abort_keeps_what_is_a_second_old(lab):
    program = run_both_ways(lab, scenario("abort"))
    assert program.recording.report()["executions"] == 100
    assert program.recording.processes[0].end is None


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_costs_at_most_a_second(lab, note, name):
    program = lab.start("ticking", ["env", "--default-signal", *scenario("tick")])
    program.read_line()
    time.sleep(1.5)
    killed = time.monotonic()
    program.process.send_signal(signal.Signals[name])
    ends = [float(line) for line in program.finish(-signal.Signals[name]).output.splitlines()]
    kept = program.recording.report()["executions"]
    note(f"lost the last {killed - ends[min(kept, len(ends) - 1)]:.2f} s")
    assert sum(end < killed - 1 for end in ends) <= kept <= len(ends) + 1
    assert program.recording.processes[0].end is None


@pytest.mark.parametrize("then", [[], ["abort"]], ids=["exit", "abort"])
def test_device_assert_shows_the_last_launches(lab, note, then):
    program = run_both_ways(lab, scenario("device_assert", *then))
    assert program.output == "cudaErrorAssert\n"
    note(f"{sum(run.timed for run in program.recording.runs)} of 101 runs have times")
    assert len(program.recording.launches) == 101
    report = lab.tpagent("report", program.trace)
    text = report.output + report.errors
    assert "faulty" in text and "scenario_device_assert" in text, text
    if not then:
        assert program.recording.processes[0].totals.device_fault == "CUDA_ERROR_ASSERT"
        assert program.recording.runs_accounted_for() == 101


def test_signals_reach_python_while_triton_facts_are_read(lab):
    program = lab.start("loading", python("triton_signals.py"))
    delays = random.Random(1)
    for number, exception in [(signal.SIGINT, "KeyboardInterrupt"), (signal.SIGTERM, "SystemExit")] * 10:
        assert program.read_line() == "ready"
        time.sleep(delays.uniform(0.01, 0.03))
        program.process.send_signal(number)
        assert program.read_line() == exception
    assert len(program.finish().recording.runs_of("touch")) > 1


def test_run_forwards_signals_and_reports(lab):
    command = [TPAGENT, "run", "-o", "run.trace", "--", *scenario("tick")]
    program = lab.start_bare("run", command)
    program.read_line()
    time.sleep(1)
    program.process.terminate()
    assert program.finish(None, timeout=20).status in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert "counted" in program.errors


def test_a_bare_library_name_is_found_on_the_loaders_path(lab):
    program = lab.record(
        [
            "sh",
            "-c",
            'LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH" exec "$@"',
            AGENT.parent,
            *scenario("return_from_main"),
        ],
        status=7,
        injected=AGENT.name,
    )
    assert program.recording.complete_report()["executions"] == 100


def test_doctor_is_content(lab):
    assert "CUPTI" in lab.tpagent("doctor").output


@pytest.mark.parametrize(("case", "processes"), [("loader", 1), ("spawn", 3)])
def test_python_child_processes(lab, case, processes):
    report = lab.record(python("processes.py", case)).recording.complete_report()
    assert (report["processes"], report["executions"]) == (processes, 10 * processes)


def test_torchrun(lab):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    recording = lab.record([*launcher, "--nproc-per-node=2", *python("processes.py", "rank")[1:]]).recording
    assert recording.complete_report()["executions"] == 20
    assert sorted((p.header.rank, p.header.world_size) for p in recording.processes) == [(0, 2), (1, 2)]
