"""How far diff narrows a change down, and whether it names a wait or the code after it."""

import json

import pytest

from support.command import tpagent
from support.machine import MS, US, at, machine_run
from support.scopes import module, operator
from support.traces import Trace


def titles(before, after):
    return [
        finding["title"]
        for finding in json.loads(tpagent("diff", before, after, "--json").stdout)["findings"]
    ]


def model_run(folder, parts):
    """Each part is a module's path, an operator, a line and the milliseconds of its kernel."""
    with Trace(folder).process() as process:
        kernels = [process.kernel(f"kernel{number}") for number in range(len(parts))]
        for step in range(20):
            if step in (4, 6):
                process.sample_operators(step == 4)
            for kernel, (path, name, line, duration_ms) in zip(kernels, parts, strict=True):
                scopes = (
                    [module("", "Model"), module(path, path.title()), operator(name)]
                    if step in (4, 5)
                    else ()
                )
                process.launch(kernel, int(duration_ms * MS), stack=at("forward", line), scopes=scopes)
            process.step_mark("optimizer", process.now_ns - 100, 100)
    return folder


def first_title(tmp_path, parts, *durations_ms):
    """Of a change to those durations."""
    changed = [(*part[:3], ms) for part, ms in zip(parts, durations_ms, strict=True)]
    return titles(model_run(tmp_path / "a", parts), model_run(tmp_path / "b", changed))[0]


def test_a_module_that_holds_the_change_is_named_without_its_lines(tmp_path):
    parts = [("mlp", "aten::mm", 10, 10), ("mlp", "aten::gelu", 11, 1), ("head", "aten::addmm", 12, 20)]
    assert first_title(tmp_path, parts, 20, 1, 20) == "mlp (Mlp), forward: 11.0 ms -> 21.0 ms"


def test_a_module_is_named_before_a_line_that_holds_a_little_more(tmp_path):
    parts = [("mlp", "aten::mm", 10, 10), ("gate", "aten::mm", 10, 1), ("head", "aten::addmm", 12, 20)]
    assert first_title(tmp_path, parts, 20, 1.8, 20) == "mlp (Mlp), forward: 10.0 ms -> 20.0 ms"


def test_work_that_moved_within_a_module_is_the_modules_change(tmp_path):
    parts = [("mlp", "aten::mm", 10, 1), ("mlp", "aten::addmm", 11, 11), ("head", "aten::bmm", 12, 30)]
    assert first_title(tmp_path, parts, 21, 1, 30) == "mlp (Mlp), forward: 12.0 ms -> 22.0 ms"


def test_a_slower_module_is_named_though_another_got_nearly_as_much_faster(tmp_path):
    parts = [("mlp", "aten::mm", 10, 5), ("head", "aten::bmm", 12, 30)]
    assert first_title(tmp_path, parts, 30, 10) == "mlp (Mlp), forward: 5.00 ms -> 30.0 ms"


def test_the_line_that_grew_is_named_and_not_the_largest_of_its_module(tmp_path):
    parts = [("mlp", "aten::mm", 10, 30), ("mlp", "aten::gelu", 11, 1)]
    assert "train.py:11" in first_title(tmp_path, parts, 30, 11)


def test_a_change_that_is_spread_over_everything_stays_whole(tmp_path):
    parts = [("mlp", "aten::mm", 10, 10), ("gate", "aten::addmm", 11, 10), ("head", "aten::bmm", 12, 10)]
    assert "30.0 ms -> 45.0 ms" in first_title(tmp_path, parts, 14, 15, 16)


def test_a_stray_sample_does_not_hide_the_line_of_slower_host_code(tmp_path):
    def run(name, host_ms):
        def extra(machine, step):
            machine.synchronize()
            machine.host(host_ms * MS, at("load", 20))
            machine.host(5 * MS * (step == 15), at("log", 50, ("/app/log.py", 7, "emit", "write(text)")))

        return machine_run(tmp_path / name, extra, True)

    assert "host code in load (train.py:20)" in titles(run("a", 20), run("b", 40))[0]


def waiting_run(folder, host_ms, source, waits=lambda _: 1, logs=lambda _: 0):
    """The host fetches, and then runs code that no sample meets."""

    def extra(machine, step):
        for _ in range(logs(step)):
            machine.fetch(at("log", 50))
        for _ in range(waits(step)):
            machine.launch("pick", US, at("sample", 21))
            machine.fetch([("/app/train.py", 22, "sample", source)])
            machine.host(int(host_ms * MS))

    return machine_run(folder, extra, True, 60)


@pytest.mark.parametrize(("logs", "cause"), [(lambda step: step == 30, "host code"), (lambda _: 1, "a wait")])
def test_a_wait_at_an_edited_line_is_new_only_if_the_step_has_more_waits(tmp_path, logs, cause):
    before = waiting_run(tmp_path / "a", 2, "loss.item()")
    title = titles(before, waiting_run(tmp_path / "b", 12, "float(loss)", logs=logs))[0]
    assert f"more a step: {cause}" in title


@pytest.mark.parametrize(("every", "cause"), [(5, "host code"), (1, "a wait")], ids=["slightly", "twice"])
def test_a_wait_that_is_made_slightly_more_often_is_not_the_cause(tmp_path, every, cause):
    before = waiting_run(tmp_path / "a", 2, "loss.item()")
    after = waiting_run(tmp_path / "b", 12, "loss.item()", lambda step: 1 + (step % every == 0))
    assert f"more a step: {cause}" in titles(before, after)[0]
