"""For every fault: runs made equal runs reported plus losses reported, and the output says so."""

import pytest
from agent_harness import ANY, tag_of, tpagent

from support import fake

PLAIN = "launch k count=100"
GRAPH = "graph g; repeat 10; add g k; end; instantiate e g; replay e count=10"


@pytest.mark.parametrize("work", [PLAIN, GRAPH], ids=["plain", "graph"])
@pytest.mark.parametrize(
    ("fault", "dropped", "untimed"),
    [
        ("set drop 17", 17, 0),
        ("set lose 17", 17, 0),
        ("set zero 17", 0, 17),
        ("set drop 5; set lose 6; set zero 7", 11, 7),
    ],
    ids=["dropped", "never-delivered", "zero-times", "all"],
)
def test_faulty_records_are_counted_once(record, work, fault, dropped, untimed):
    trace = record(f"launch first; {fault}; {work}; sync", warnings=ANY)
    report = trace.report()
    assert (report["executions"], report["dropped"], report["untimed"]) == (
        101 - dropped - untimed,
        dropped,
        untimed,
    )
    assert {run.duration_ns for run in trace.runs if run.timed} == {1000}
    assert len(trace.warnings) <= 2


def test_a_report_and_an_export_with_losses_say_so(record, tmp_path):
    trace = record(f"set drop 17; {PLAIN}; sync", warnings=ANY)
    for command in (["report"], ["export", "-o", tmp_path / "export"]):
        result = tpagent(*command, trace.folder)
        assert [
            line
            for line in (result.stdout + result.stderr).splitlines()
            if "17" in line and ("drop" in line or "lost" in line)
        ]


def test_records_dropped_to_the_very_end_are_counted(record):
    assert record(f"set drop 100; {PLAIN}; sync", warnings=ANY).report()["dropped"] == 100


def test_a_copy_without_times_is_counted(record):
    trace = record("launch k; set zero 2; copy 1; memset 2; copy 3; sync", warnings=ANY)
    assert ([row.bytes for row in trace.transfers], trace.totals.lost_transfers) == ([3], 2)


@pytest.mark.plain_build
@pytest.mark.parametrize(
    "work",
    [
        "launch k count=1500000 ns=10 step=1",
        "graph g; repeat 100; add g k ns=10; end; instantiate e g; replay e count=20000",
    ],
    ids=["plain", "graph"],
)
def test_a_full_pool_drops_and_counts_and_never_blocks(start, work):
    session = start("plugin faults; launch k; sync")
    session.await_runs(1)
    session.send(
        f"call faults disk_delay 600000; launch k; sleep 700; {work}; sync; call faults disk_delay 0"
    )
    session.await_idle()
    trace = session.finish("get runs", warnings=ANY)
    report = trace.report()
    assert report["dropped"] > 0
    assert report["executions"] + report["dropped"] == trace.figure("runs")


def test_more_threads_than_buffers_lose_no_count(record):
    trace = record("threads 250; launch k tag=$t count=2; sleep 300; end; sync", warnings=ANY)
    assert trace.runs_accounted_for() == 500


def test_cupti_12_is_never_refused_a_buffer(record):
    script = "launch spin ns=1500000000; launch k count=900; sync"
    trace = record(script, warnings=ANY, TPAGENT_CUPTI=fake.CUPTI_12, FAKE_CUDA="buffer_records=3")
    assert trace.runs_accounted_for() == 901


def test_records_that_wait_long_behind_a_slow_kernel_are_no_loss(record):
    trace = record(
        "launch slow ns=2500000000 stream=a; during 2000; launch k tag=$i stream=b;"
        "sleep 20; end; sync; get runs"
    )
    assert trace.complete_report()["executions"] == trace.figure("runs")
    assert [tag_of(run) for run in trace.runs_of("k")] == list(range(trace.figure("runs") - 1))


def test_a_fatal_cupti_error_is_reported_once_and_the_program_runs_on(start):
    session = start(f"{PLAIN}; sync")
    session.await_runs(100)
    trace = session.finish(
        "launch k count=5; fatal; launch unseen; sleep 600; sync; echo unharmed",
        warnings=1,
        output=["unharmed"],
    )
    assert "injected fatal error" in trace.warnings[0]
    assert trace.process.states[-1] == "STATE_FAILED"
    assert trace.runs_accounted_for() == 105
    assert trace.report()["coverage"] < 1
