"""The agent's own cost has an entry in the ledger, and stays out of findings and verdicts."""

import re

import pytest

from support.analysis import diff, report, summarize
from support.command import tpagent
from support.machine import LAUNCH_NS, US, Machine, at
from support.traces import Trace

ENTRIES = ("compute", "communication", "copy", "idle", "tpagent")


def replaying(folder, call_us, *, node_us=10, awaited=True, timed=True):
    """Replays a graph of 100 nodes, whose launch call takes call_us where it would take 5."""
    with Trace(folder).process(host_collector=True) as process:
        machine = Machine(process)
        machine.capture(1, [node_us * US] * 100, at("capture", 10))
        for _ in range(60):
            machine.replay(1, at("decode", 20), held_ns=(call_us - 5) * US, call_ns=call_us * US * timed)
            if awaited:
                machine.synchronize(at("decode", 21))
        machine.finish()
    return folder


def launching(folder, own_us, kernel_us):
    with Trace(folder).process(host_collector=True, python_version="") as process:
        machine = Machine(process)
        for _ in range(30):
            for _ in range(100):
                machine.launch("add", kernel_us * US, at("layers", 20), call_ns=LAUNCH_NS, own_ns=own_us * US)
                machine.host(own_us * US)
            machine.synchronize(at("step", 21))
            process.step_mark("optimizer", process.now_ns - US, US)
        machine.finish()
    return folder


def less_own_ns(folder):
    steps = report(folder)["steps"]
    assert sum(steps[f"{entry}_ns"] for entry in ENTRIES) == pytest.approx(steps["mean_ns"])
    return steps["mean_ns"] - steps["tpagent_ns"]


def test_a_graphs_slow_launch_is_the_agents_and_no_finding(tmp_path):
    recorded, plain = replaying(tmp_path / "a", 400), replaying(tmp_path / "b", 5, timed=False)
    assert less_own_ns(recorded) == pytest.approx(report(plain)["steps"]["mean_ns"], rel=0.005)
    assert [found for found in report(recorded)["findings"] if found["ns"] > 20 * US] == []
    assert re.search(r"idle .*   tpagent \d+ us \(28\.", tpagent("report", recorded).stdout)
    assert report(summarize(tmp_path / "a.tps", recorded))["steps"] == report(recorded)["steps"]


def test_what_the_gpu_hides_costs_nothing(tmp_path):
    assert report(replaying(tmp_path / "a", 400, awaited=False))["steps"]["tpagent_ns"] < 10 * US
    assert report(launching(tmp_path / "b", 20, 100))["steps"]["tpagent_ns"] < 5 * US


def test_the_time_in_callbacks_is_taken_out_where_the_gpu_waits_for_it(tmp_path):
    cheap, dear = launching(tmp_path / "a", 1, 1), launching(tmp_path / "b", 20, 1)
    assert report(dear)["steps"]["mean_ns"] > 3 * report(cheap)["steps"]["mean_ns"]
    assert less_own_ns(dear) == pytest.approx(less_own_ns(cheap), rel=0.03)


def test_a_dearer_recording_is_no_regression_and_hides_none(tmp_path):
    cheap, dear = replaying(tmp_path / "a", 100), replaying(tmp_path / "b", 600)
    assert diff(cheap, dear, 0)["step"]["like_for_like"]["relative"] == pytest.approx(0, abs=0.01)
    text = tpagent("diff", cheap, dear).stdout
    assert "Less tpagent's own cost, which is not judged, a step takes 1.01 ms, and took 1.01 ms." in text
    assert "The load differs" not in text
    slower = diff(dear, replaying(tmp_path / "c", 100, node_us=12), 3)
    assert slower["step"]["like_for_like"]["relative"] == pytest.approx(0.2, abs=0.01)


def test_against_a_run_that_lacks_it_the_cost_stays_in_both(tmp_path):
    old, new = replaying(tmp_path / "a", 400, timed=False), replaying(tmp_path / "b", 400, node_us=12)
    result = diff(old, new, 3)
    assert result["step"]["like_for_like"]["relative"] == pytest.approx(0.2 / 1.405, abs=0.01)
    assert result["step"]["before"]["tpagent_ns"] is None
    assert "tpagent's own cost is left in" in tpagent("diff", old, new).stdout


def test_metrics_have_the_entry_and_keep_it_in_their_state(tmp_path):
    folder, output = replaying(tmp_path / "trace", 400), tmp_path / "tpagent.prom"

    def entries():
        tpagent("metrics", folder, "-o", output)
        return [line for line in output.read_text().splitlines() if "entry=" in line or "cause=" in line]

    first = entries()
    (own,) = [line for line in first if 'entry="tpagent"' in line and "_total" in line]
    assert float(own.split()[-1]) == pytest.approx(report(folder)["steps"]["count"] * 395e-6, rel=0.03)
    assert entries() == first
