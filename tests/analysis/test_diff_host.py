"""diff on programs whose host runs ahead of the GPU: waits, the code after them, and evaluations."""

import random
import re

import pytest

from support.analysis import diff, report, summarize
from support.command import tpagent
from support.machine import MS, US, Machine, at, machine_run
from support.traces import Trace


@pytest.mark.parametrize("host", [True, False])
def test_new_waits_lead_unless_a_replay_shows_that_the_slower_launching_is_not_theirs(tmp_path, host):
    def step(waits):
        def extra(machine, _):
            machine.synchronize()
            for _ in range(waits):
                machine.launch("norm", 10 * US, at("log", 25))
                machine.fetch(at("log", 25) if host else None)
                machine.host(90 * US)
            for _ in range(400):
                machine.launch("scale", 5 * US, at("decay", 27))
                machine.host((25 if waits else 5) * US)

        return extra

    runs = machine_run(tmp_path / "a", step(0), host), machine_run(tmp_path / "b", step(30), host)
    waits, launching = diff(*runs, 3)["findings"][:: -1 if host else 1]
    assert (waits["line"]["function"], launching["line"]["function"]) == ("log", "decay")
    assert waits["after_ns"] - waits["before_ns"] < launching["after_ns"] - launching["before_ns"]


@pytest.mark.parametrize("timed", [True, False])
def test_unsampled_code_after_a_wait_is_the_cause_unless_the_wait_is_new(tmp_path, timed):
    def summary(name, waits, host_ms):
        def extra(machine, _):
            if waits:
                machine.fetch(at("log", 25) if timed else None)
            machine.host(host_ms * MS)

        return summarize(tmp_path / f"{name}.tps", machine_run(tmp_path / name, extra, timed))

    def titles(before, after):
        return [finding["title"] for finding in diff(before, after, 3)["findings"]]

    slow = summary("slow", True, 12)
    [title] = titles(summary("quick", True, 2), slow)
    assert re.match(r"The GPU idles 10.0 ms more a step: host code .*launch.* forward \(model.py:10\)", title)
    [title] = titles(summary("free", False, 12), slow)
    assert re.match(
        r"The GPU idles 12.0 ms more a step: a wait .*, then host code before the launch in", title
    )


def server_run(folder, *, emit_us=100, decode_us=0, fetches=1):
    """A token takes a millisecond on the GPU. The host fetches it, and then has less than that to do."""
    with Trace(folder).process(host_collector=True) as process:
        machine = Machine(process)
        machine.capture(1, [10 * US] * 5, at("capture", 5))
        # The samples here are evenly spaced, so equal steps would keep time with them.
        lengths = random.Random(1)
        for _ in range(1500):
            machine.replay(1, at("generate", 20))
            machine.launch("attend", lengths.randrange(2 * MS), at("generate", 20))
            for _ in range(fetches):
                machine.launch("pick", US, at("sample", 21))
                machine.fetch(at("sample", 22))
                machine.host(emit_us * US, at("emit", 23))
            machine.host(decode_us * US, at("detokenize", 24))
        machine.finish()
    return folder


def test_brief_host_code_after_a_servers_usual_wait_is_the_cause(tmp_path):
    slow = server_run(tmp_path / "b", decode_us=600)
    result = diff(server_run(tmp_path / "a"), summarize(tmp_path / "b.tps", slow), 3)
    finding = result["findings"][0]
    assert "host code in detokenize (train.py:24)" in finding["title"]
    assert finding["after_ns"] - finding["before_ns"] == pytest.approx(600 * US, rel=0.15)
    text = tpagent("report", slow).stdout
    assert "in sample (train.py:22), then host code in detokenize" in text
    # The code runs in every step, though the samples give it to only some.
    assert "of the steps" not in text + str(result["findings"])
    costs = report(slow)["charges"]
    assert [cost["step_share"] for cost in costs if cost["other_line"]][:2] == [None, None]


def test_a_usual_wait_that_is_made_more_often_is_the_cause(tmp_path):
    [finding] = diff(server_run(tmp_path / "a"), server_run(tmp_path / "b", fetches=5), 3)["findings"]
    assert "a wait in cuStreamSynchronize, in sample (train.py:22)" in finding["title"]
    assert finding["details"] == ["such calls in a step: 1 -> 5"]


@pytest.mark.parametrize(("call", "is_wait"), [("cuMemcpyHtoDAsync", False), ("cuMemcpyHtoD", True)])
def test_an_asynchronous_call_that_only_a_slower_host_times_is_no_new_wait(tmp_path, call, is_wait):
    def step(slow):
        def extra(machine, _):
            machine.synchronize()
            if slow:
                machine.process.timed_call(call, machine.now_ns, 60 * US, stack=at("load", 25))
            machine.host((12 if slow else 10) * MS, at("load", 26))

        return extra

    runs = machine_run(tmp_path / "a", step(False), True), machine_run(tmp_path / "b", step(True), True)
    assert ("a wait, in load" in diff(*runs, 3)["findings"][0]["title"]) == is_wait


def test_new_code_fails_though_it_moves_launching_out_of_a_waits_share(tmp_path):
    def step(extra_us):
        def extra(machine, _):
            machine.fetch(at("log", 25))
            machine.host(extra_us * US, at("augment", 21))
            for _ in range(100):
                machine.launch("scale", US, at("decay", 27))
                machine.host(200 * US, at("decay", 27))

        return extra

    result = diff(
        machine_run(tmp_path / "a", step(0), True), machine_run(tmp_path / "b", step(5000), True), 3
    )
    [finding] = result["findings"]
    assert "host code in augment" in finding["title"]


@pytest.mark.parametrize(
    ("host", "place"),
    [(True, "the largest part is at"), (False, "the largest part is next to the launch at")],
)
def test_host_code_that_grew_in_unrelated_places_says_so(tmp_path, host, place):
    def step(factor):
        def extra(machine, _):
            machine.synchronize()
            for number, duration_ms in enumerate([12, 6, 6, 6]):
                stack = [(f"/app/hook{number}.py", 5, f"hook{number}", "work()")]
                machine.host(factor * duration_ms * MS, stack if host else None)
                machine.launch("scale", 5 * US, stack)

        return extra

    runs = machine_run(tmp_path / "a", step(1), host), machine_run(tmp_path / "b", step(2), host)
    text = tpagent("diff", *runs).stdout
    assert f"30.0 ms more a step: host code in several places\n  {place} hook0.py:5" in text


@pytest.mark.parametrize(("clip_us", "status"), [(1, 0), (40, 3)])
def test_many_more_kernels_in_a_step_do_not_hide_its_evaluations(tmp_path, clip_us, status):
    def run(name, clips):
        def extra(machine, number):
            for _ in range(clips):
                machine.launch("clip", clip_us * US, at("clip", 50))
            for _ in range(2 * (number % 8 == 7)):
                machine.forward(at("evaluate", 70))

        return machine_run(tmp_path / name, extra, True)

    before, after = run("a", 0), run("b", 50)
    assert (report(before)["steps"]["interludes"], report(after)["steps"]["interludes"]) == (3, 3)
    assert diff(before, after, status)["step"]["effect_ns"] == pytest.approx(50 * clip_us * US, rel=0.1)


def test_lines_that_differ_only_in_a_literal_stay_apart(tmp_path):
    def summary(name, small_ms):
        def extra(machine, _):
            for line, part, duration_ms in [(50, "large", 20), (51, "small", small_ms)]:
                machine.launch("gemm", duration_ms * MS, [("/app/train.py", line, "step", f"run('{part}')")])

        return summarize(tmp_path / f"{name}.tps", machine_run(tmp_path / name, extra, True))

    line = diff(summary("a", 2), summary("b", 8), 3)["findings"][0]["line"]
    assert (line["line"], line["source"]) == (51, 'run("...")')
