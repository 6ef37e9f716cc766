"""A page's step chart, timelines and table of slow steps time a step as the report does."""

import json
import re

import pytest

from support import LLAMA
from support.analysis import report
from support.command import tpagent
from support.machine import MS, at, machine_run


def page_data(tmp_path, trace):
    tpagent("view", trace, "-o", tmp_path / "run.html")
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', (tmp_path / "run.html").read_text())[1])


def running_ahead(folder):
    """Step 10 is slow on the GPU, and the host finds out only when it waits in step 13."""

    def extra(machine, step):
        machine.launch("histogram", (40 if step == 9 else 1) * MS, at("inspect", 81))
        if step % 4 == 0:
            machine.synchronize()

    return machine_run(folder, extra, True)


@pytest.mark.parametrize("recorded", [False, True])
def test_a_step_has_one_time_on_the_page(tmp_path, recorded):
    trace = LLAMA / "before" if recorded else running_ahead(tmp_path / "trace")
    data, steps = page_data(tmp_path, trace), report(trace)["steps"]
    bars = {bar["number"]: bar["time"] for bar in data["processes"][0]["steps"] if bar["counts"]}
    assert (len(bars), sum(bars.values()) / len(bars)) == (steps["count"], pytest.approx(steps["mean_ns"]))
    table = [(row["step"], row["duration_ns"]) for row in data["step"]["rows"]]
    assert [(number, bars[number]) for number, _ in table] == table
    typical, slowest = [(timeline["step"], timeline["duration"]) for timeline in data["timelines"]]
    assert (slowest, typical[1]) == (table[0], bars[typical[0]])
    assert typical[1] == pytest.approx(steps["p50_ns"], rel=0.01)


def test_the_slowest_steps_timeline_holds_its_slow_kernel(tmp_path):
    timeline = page_data(tmp_path, running_ahead(tmp_path / "trace"))["timelines"][1]
    [slices] = [lane["slices"] for lane in timeline["lanes"] if lane["kind"] == "stream"]
    start_ns = slices[3 * slices[1::3].index(40 * MS)]
    assert timeline["begins"] <= start_ns <= timeline["begins"] + timeline["duration"] - 40 * MS


def test_a_sample_is_as_wide_as_the_time_between_samples(tmp_path):
    def extra(machine, _):
        machine.process.sample_period_ns = 10 * MS
        machine.host(50 * MS, at("load", 20))
        machine.synchronize(at("log", 25))

    timeline = page_data(tmp_path, machine_run(tmp_path / "trace", extra, True))["timelines"][0]
    [slices] = [lane["slices"] for lane in timeline["lanes"] if lane["kind"] == "python"]
    assert set(slices[1::3]) == {10 * MS}
