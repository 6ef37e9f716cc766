import json
import shutil

from support.analysis import summarize
from support.command import tpagent
from support.traces import Trace, frame_offsets
from support.views import HOSTILE_NAMES

RUNS = 'tpagent_runs_total{job_id="7"}'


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


def test_old_processes_stay_counted_while_their_job_lives_and_old_jobs_go(tmp_path):
    for name, job in (("old", "7"), ("live", "7"), ("gone", "8")):
        with Trace(tmp_path / "spool" / name).process(job=job) as process:
            process.execute("k", 1000)
    scrape(tmp_path, tmp_path / "spool")
    for _ in range(2):
        state = json.loads((tmp_path / "m.prom.state").read_text())
        for entry in state["processes"].values():
            entry["seen"] -= 7200
        (tmp_path / "m.prom.state").write_text(json.dumps(state))
        metrics = scrape(tmp_path, tmp_path / "spool" / "live")
        assert (metrics[RUNS], metrics['tpagent_processes{job_id="7"}']) == (2, 1)
        assert not any('job_id="8"' in series for series in metrics)


def test_series_are_bounded_and_labels_stay_text(tmp_path):
    trace = Trace(tmp_path / "trace")
    for job in [*HOSTILE_NAMES, *(f"{'x' * 500}{i}" for i in range(62))]:
        with trace.process(job=job) as process:
            for name in [*HOSTILE_NAMES, *"abcdefgh"]:
                process.execute(name, 1000 * len(name))
    metrics = scrape(tmp_path, tmp_path / "trace")
    assert metrics["tpagent_jobs_omitted"] == 6
    assert sum("job_id=" in series for series in metrics) == 64 * 36
    assert max(map(len, metrics)) < 300
    assert any(r'kernel="=HYPERLINK(\"a\",' in series for series in metrics)


def test_an_idle_node_and_a_damaged_state(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "m.prom.state").write_text("{")
    metrics = scrape(tmp_path, tmp_path / "empty")
    assert metrics["tpagent_jobs_omitted"] == 0
    assert "start again" in metrics["stderr"]
    assert "# TYPE tpagent_runs_total counter" in tpagent("metrics", tmp_path / "empty").stdout
