import json
import os
import shutil

import pytest

from support import ROOT
from support.analysis import report, summarize
from support.command import tpagent
from support.stepping import LEDGER_NS, STEP_NS, Loop, stepping_job
from support.traces import STATES, Trace, frame_offsets
from support.views import HOSTILE_NAMES

RUNS = 'tpagent_runs_total{job_id="7"}'
KERNEL_RUNS = 'tpagent_kernel_runs_total{job_id="7",kernel="k"}'


def scrape(tmp_path, *inputs):
    result = tpagent("metrics", *inputs, "-o", tmp_path / "m.prom")
    lines = [
        line.rsplit(" ", 1) for line in (tmp_path / "m.prom").read_text().split("\n") if line[:1] not in "#"
    ]
    assert len(dict(lines)) == len(lines)
    return {series: float(value) for series, value in lines} | {"stderr": result.stderr}


def test_counters_grow_through_rotation_and_only_new_frames_are_read(tmp_path):
    folder = tmp_path / "trace"
    process = Trace(folder).process(job="7")
    for step in range(1, 7):
        process.execute("k", 10**9)
        process.wait(10**9)
        process.totals["cupti_dropped"] = step
        process.flush()
        metrics = scrape(tmp_path, folder)
        assert metrics[RUNS] == metrics['tpagent_kernel_seconds_total{job_id="7",kernel="k"}'] == step
        assert metrics['tpagent_lost_runs_total{job_id="7",cause="cupti"}'] == step
        assert abs(metrics['tpagent_busy_ratio{job_id="7"}'] - 0.5) < 0.001
        if step == 3:
            process.rotate()
        if step == 5:
            process.segments[0].unlink()
    process.rotate()
    process.close()
    scrape(tmp_path, folder)
    # Damage in what was read before would be reported if it were read again.
    content = bytearray(process.segments[1].read_bytes())
    content[frame_offsets(process.segments[1])[1] + 20] ^= 1
    process.segments[1].write_bytes(content)
    metrics = scrape(tmp_path, folder)
    assert (metrics[RUNS], metrics["stderr"]) == (6, "")


def test_a_process_counts_once_as_trace_and_as_summary(tmp_path):
    spool = tmp_path / "spool"
    with Trace(spool / "trace").process(job="7") as process:
        process.execute("k", 1000)
        process.flush()
        assert scrape(tmp_path, spool)[RUNS] == 1
        process.execute("k", 1000)
    summarize(spool / "node.tps", spool / "trace")
    assert scrape(tmp_path, spool)[RUNS] == 2
    shutil.rmtree(spool / "trace")
    (spool / "half.tps").write_bytes((spool / "node.tps").read_bytes()[:-3])
    metrics = scrape(tmp_path, spool)
    assert metrics[RUNS] == metrics['tpagent_kernel_runs_total{job_id="7",kernel="k"}'] == 2
    assert "half.tps" in metrics["stderr"]


def assert_steps(metrics, count, with_ledger):
    assert metrics['tpagent_steps_total{job_id="7"}'] == count
    assert metrics['tpagent_step_seconds_total{job_id="7"}'] == pytest.approx(count * STEP_NS / 1e9, rel=1e-3)
    assert metrics['tpagent_ledger_steps_total{job_id="7"}'] == with_ledger
    for entry, ns in LEDGER_NS.items():
        seconds = metrics[f'tpagent_ledger_seconds_total{{job_id="7",entry="{entry}"}}']
        assert seconds == pytest.approx(with_ledger * ns / 1e9, rel=1e-3)
    held_up = metrics['tpagent_ledger_idle_seconds_total{job_id="7",cause="host_code"}']
    assert held_up == pytest.approx(with_ledger * LEDGER_NS["idle"] / 1e9, rel=1e-2)


@pytest.mark.parametrize("marks", [True, False], ids=["optimizer", "launches"])
@pytest.mark.parametrize("steps_per_call", [1, 25])
def test_each_step_counts_once_however_few_lie_between_two_calls(tmp_path, marks, steps_per_call):
    loop = Loop(tmp_path / "trace", marks, job="7")
    for step in range(1, 51):
        loop.step()
        if step == 30:
            loop.process.rotate()
        loop.process.flush()
        if step % steps_per_call == 0:
            scrape(tmp_path, tmp_path / "trace")
    loop.process.close()
    count = report(tmp_path / "trace")["steps"]["count"]
    assert count >= 47
    assert_steps(scrape(tmp_path, tmp_path / "trace"), count, count)


def test_between_windows_steps_are_timed_and_get_no_ledger(tmp_path):
    loop = Loop(tmp_path / "trace", job="7", budget=0.005)
    process = loop.process
    for _ in range(8):
        loop.step()
    process.add("state_changes", {"time_ns": process.now_ns + 1, "state": STATES.index("between_windows")})
    # Long enough that later calls no longer reach back to that change.
    for step in range(1, 601):
        loop.unrecorded_step()
        process.flush()
        if step % 150 == 0:
            metrics = scrape(tmp_path, tmp_path / "trace")
    steps = report(tmp_path / "trace")["steps"]
    assert steps["count"] > 600 > 8 > steps["accounted"]
    assert_steps(metrics, steps["count"], steps["accounted"])


def test_steps_count_once_as_trace_and_as_summary_and_old_summaries_have_none(tmp_path):
    trace = stepping_job(tmp_path / "spool/trace", job="7")
    count = report(trace)["steps"]["count"]
    assert_steps(scrape(tmp_path, trace), count, count)
    summarize(tmp_path / "spool/node.tps", trace)
    assert_steps(scrape(tmp_path, tmp_path / "spool"), count, count)
    shutil.rmtree(trace)
    assert_steps(scrape(tmp_path, tmp_path / "spool"), count, count)
    old = tpagent("metrics", ROOT / "tests/compatibility/1666306/history").stdout
    assert "\ntpagent_runs_total" in old and "\ntpagent_step" not in old


def let_time_pass(tmp_path, hours):
    state = json.loads((tmp_path / "m.prom.state").read_text())
    for entry in state["processes"].values():
        entry["seen"] -= 3600 * hours
        entry["changed"] -= 3600 * hours
    (tmp_path / "m.prom.state").write_text(json.dumps(state))


@pytest.mark.parametrize("hours", [2, 8 * 24])
def test_old_processes_stay_counted_while_their_job_lives_and_old_jobs_go(tmp_path, hours):
    for name, job in (("old", "7"), ("live", "7"), ("gone", "8")):
        with Trace(tmp_path / "spool" / name).process(job=job) as process:
            process.execute("k", 1000)
    scrape(tmp_path, tmp_path / "spool")
    for _ in range(2):
        let_time_pass(tmp_path, hours)
        metrics = scrape(tmp_path, tmp_path / "spool" / "live")
        assert (metrics[RUNS], metrics[KERNEL_RUNS], metrics['tpagent_processes{job_id="7"}']) == (2, 2, 1)
        assert not any('job_id="8"' in series for series in metrics)
    assert len(json.loads((tmp_path / "m.prom.state").read_text())["processes"]) == (3 if hours == 2 else 1)


@pytest.mark.parametrize("returns_as", ["trace", "summary"])
def test_a_trace_that_was_away_counts_once(tmp_path, returns_as):
    with Trace(tmp_path / "live").process(job="7") as process:
        process.execute("k", 1000)
    away = Trace(tmp_path / "away").process(job="7")
    away.execute("k", 1000)
    away.flush()
    scrape(tmp_path, tmp_path / "live", tmp_path / "away")
    let_time_pass(tmp_path, 30)
    scrape(tmp_path, tmp_path / "live")
    if returns_as == "trace":
        away.execute("k", 1000)
    away.close()
    back = tmp_path / "away" if returns_as == "trace" else summarize(tmp_path / "a.tps", tmp_path / "away")
    metrics = scrape(tmp_path, tmp_path / "live", back)
    assert metrics[RUNS] == metrics[KERNEL_RUNS] == (3 if returns_as == "trace" else 2)


@pytest.mark.parametrize(("deleted_by_the_agent", "cause"), [(7, "rotated"), (0, "unreadable")])
def test_runs_that_went_before_they_were_read_are_lost_and_no_others(tmp_path, deleted_by_the_agent, cause):
    process = Trace(tmp_path / "trace").process(job="7")
    for segment, runs in enumerate((1, 2, 4, 8)):
        for _ in range(runs):
            process.execute("k", 1000)
        process.rotate()
        if segment == 0:
            scrape(tmp_path, tmp_path / "trace")
    for segment in process.segments[:3]:
        segment.unlink()
    process.totals["rotated_runs"] = deleted_by_the_agent
    process.close()
    summarize(tmp_path / "trace" / "node.tps", tmp_path / "trace")
    for _ in range(2):
        metrics = scrape(tmp_path, tmp_path / "trace")
        lost = sum(value for series, value in metrics.items() if series.startswith("tpagent_lost_runs_total"))
        assert (metrics[RUNS], metrics[KERNEL_RUNS], lost) == (9, 9, 6)
        assert metrics[f'tpagent_lost_runs_total{{job_id="7",cause="{cause}"}}'] == 6


def test_an_input_that_cannot_be_read_is_skipped_and_counted(tmp_path):
    with Trace(tmp_path / "trace").process(job="7") as process:
        process.execute("k", 1000)
    (tmp_path / "idle").mkdir()
    (tmp_path / "old.tar.gz").write_bytes(b"\x1f\x8b" * 100)
    os.mkfifo(tmp_path / "pipe")
    metrics = scrape(tmp_path, *(tmp_path / name for name in ("old.tar.gz", "pipe", "gone", "idle", "trace")))
    assert (metrics[RUNS], metrics["tpagent_skipped_inputs"], metrics["stderr"].count("skipped")) == (1, 3, 3)
    assert "tpagent_skipped_inputs 1" in tpagent("metrics", tmp_path / "gone", status=1).stdout


def test_names_that_differ_only_in_control_characters_stay_apart(tmp_path):
    names = ["a b", "a\tb", "a\x01b", "a\rb", "a\nb"]
    for job in names:
        with Trace(tmp_path / "trace").process(job=job) as process:
            for name in names:
                process.execute(name, 1000)
    metrics = scrape(tmp_path, tmp_path / "trace")
    assert [runs for series, runs in metrics.items() if series.startswith("tpagent_kernel_runs")] == [1] * 25


def test_an_ended_process_leaves_its_kernels_to_its_job(tmp_path):
    trace, sizes = Trace(tmp_path / "trace"), []
    for _ in range(2):
        for _ in range(20):
            with trace.process(job="7") as process:
                for number in range(100):
                    process.execute(f"kernel_{number}" if number else "k", 2000 - number)
        metrics = scrape(tmp_path, tmp_path / "trace")
        sizes.append((tmp_path / "m.prom.state").stat().st_size)
    assert (metrics[RUNS], metrics[KERNEL_RUNS]) == (4000, 40)
    assert sizes[1] - sizes[0] < 20 * 600


def test_series_are_bounded_and_labels_stay_text(tmp_path):
    trace = Trace(tmp_path / "trace")
    for job in [*HOSTILE_NAMES, *(f"{'x' * 500}{i}" for i in range(62))]:
        with trace.process(job=job) as process:
            for name in [*HOSTILE_NAMES, *"abcdefgh"]:
                process.execute(name, 1000 * len(name))
    metrics = scrape(tmp_path, tmp_path / "trace")
    assert metrics["tpagent_jobs_omitted"] == 6
    assert sum("job_id=" in series for series in metrics) == 64 * 47
    assert max(map(len, metrics)) < 300
    assert any(r'kernel="=HYPERLINK(\"a\",' in series for series in metrics)


def test_an_idle_node_and_a_damaged_state(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "m.prom.state").write_text("{")
    metrics = scrape(tmp_path, tmp_path / "empty")
    assert metrics["tpagent_jobs_omitted"] == 0
    assert "start again" in metrics["stderr"]
    assert "# TYPE tpagent_runs_total counter" in tpagent("metrics", tmp_path / "empty").stdout
