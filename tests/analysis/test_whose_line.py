"""Whose line and model a cost is: under wrappers, in an await, beside a twin, or behind the GIL."""

import json
import random

import pytest

from support.analysis import report, summarize
from support.command import tpagent
from support.machine import MODULE_CALL, MS, TORCH, US, at, machine_run
from support.scopes import module, operator
from support.traces import Trace

PYTHON = "/usr/lib/python3.12"
MODEL_LINE = ("/app/model.py", 7, "forward", "x = self.up(x)")
LINEAR = (f"{TORCH}/nn/modules/linear.py", 125, "forward", "return F.linear(input, self.weight)")


def findings(before, after):
    return json.loads(tpagent("diff", before, after, "--json").stdout)["findings"]


def wrapper(source, function="traced"):
    return ("/app/tools.py", 3, function, source)


def lines_of(folder, *inner):
    with Trace(folder).process() as process:
        process.sample_operators(True)
        stack = at("step", 30, MODULE_CALL, MODEL_LINE, *inner)
        process.launch(process.kernel("k"), MS, stack=stack, scopes=[operator("aten::mm")])
    return tpagent("report", folder, "--by", "line").stdout


@pytest.mark.parametrize(
    "inner",
    [
        [wrapper("return function(*args, **kwargs)")],
        [wrapper("out = f(self, *a, **k)")],
        [wrapper("return self.original(*args)")],
        [wrapper("return func(*args, **(kwargs or {}))", "__torch_function__")],
        [wrapper("return super().__torch_function__(func, types, args, kwargs)", "__torch_function__")],
        [wrapper("out = func(*tree_map(unwrap, args), **options)", "__torch_dispatch__")],
        [MODULE_CALL, wrapper("return original(x)"), LINEAR],
        [MODULE_CALL, wrapper("return f(*a, **k)"), wrapper("y = original(self, x)", "forward"), LINEAR],
    ],
)
def test_a_wrapper_that_passes_a_call_on_leaves_the_models_line(tmp_path, inner):
    text = lines_of(tmp_path, *inner)
    assert "model.py:7" in text and "tools.py" not in text


@pytest.mark.parametrize(
    "inner",
    [
        [wrapper("return function(*args, **kwargs).float()")],
        [wrapper("return function(*args, scale * x)")],
        [wrapper("return torch.zeros(*shape, **options)")],
        [wrapper("loss = criterion(*outputs)")],
        [wrapper("total += out.isnan().sum()", "__torch_dispatch__")],
        [MODULE_CALL, wrapper("return original(x.float())"), LINEAR],
        [MODULE_CALL, wrapper("return sigmoid(output)", "hook")],
        [MODULE_CALL, wrapper("h = self.up.forward(x)", "forward"), LINEAR],
    ],
)
def test_a_line_that_does_work_of_its_own_is_named(tmp_path, inner):
    assert "tools.py:3" in lines_of(tmp_path, *inner)


def test_a_wrapper_is_named_for_its_host_time(tmp_path):
    def run(name, duration_ns):
        stack = at("step", 30, MODULE_CALL, MODEL_LINE, wrapper("log.append(repr(args))"))

        def extra(machine, _):
            machine.synchronize()
            machine.host(duration_ns, stack)

        return machine_run(tmp_path / name, extra, True)

    assert "traced (tools.py:3)" in findings(run("a", 0), run("b", 20 * MS))[0]["title"]


LOOP = [
    ("/app/train.py", 99, "<module>", "asyncio.run(learn())"),
    (f"{PYTHON}/asyncio/base_events.py", 1900, "_run_once", "events = self._selector.select(timeout)"),
    (f"{PYTHON}/selectors.py", 468, "select", "ready = self._selector.poll(timeout, max_ev)"),
]
AWAITS = [
    ("/app/train.py", 20, "learn", "batch = await fetch_rows()"),
    ("/app/train.py", 10, "fetch_rows", "return await reader.read(size)"),
    (f"{PYTHON}/asyncio/streams.py", 713, "read", "await self._wait_for_data()"),
]


def test_a_slower_await_of_a_training_loop_is_named(tmp_path):
    def run(name, duration_ns):
        def extra(machine, _):
            machine.synchronize()
            machine.host(duration_ns, LOOP, "outside_gil", awaits=AWAITS)

        return machine_run(tmp_path / name, extra, True)

    before, after = run("a", 2 * MS), run("b", 25 * MS)
    assert "fetch_rows" in findings(before, after)[0]["title"]
    assert report(after)["steps"]["no_work_ns"] == 0


def test_a_server_whose_task_awaits_requests_has_no_work(machine, steps_of):
    dice = random.Random(2)
    pauses = [int(dice.expovariate(1 / 200) * MS) + 10 * MS for _ in range(30)]
    for pause_ns in pauses:
        machine.host(pause_ns, LOOP, "outside_gil", awaits=AWAITS)
        machine.forward(at("answer", 30))
        machine.fetch(at("answer", 31))
    assert steps_of()["no_work_ns"] == pytest.approx(sum(pauses[1:]), rel=0.01)


def models_run(folder, *models):
    """Each model is a name, and the milliseconds of its two layers."""
    with Trace(folder).process() as process:
        kernel = process.kernel("product")
        for step in range(20):
            if step in (4, 6):
                process.sample_operators(step == 4)
            for name, *durations_ms in models:
                for path, duration_ms in zip(("body", "head"), durations_ms, strict=True):
                    chain = [
                        module("", "Net", "Net", root_name=name),
                        module(path, "Linear", "Net", root_name=name),
                    ]
                    scopes = [*chain, operator("aten::mm")] if step in (4, 5) else ()
                    process.launch(kernel, duration_ms * MS, stack=at("forward", 10), scopes=scopes)
            process.step_mark("optimizer", process.now_ns - 100, 100)
    return folder


def roots_of(path):
    rows = json.loads(tpagent("report", path, "--by", "module", "--json").stdout)["rows"]
    return [(row["name"], row["class"]) for row in rows]


def test_two_instances_of_a_class_are_two_models(tmp_path):
    folder = models_run(tmp_path / "a", ("teacher", 9, 3), ("critics.0", 5, 2))
    assert roots_of(folder) == [("teacher", "Net"), ("critics.0", "Net")]
    assert roots_of(summarize(tmp_path / "a.tps", folder)) == roots_of(folder)


def test_a_lone_model_goes_by_its_class(tmp_path):
    assert roots_of(models_run(tmp_path, ("model", 9, 3))) == [("Net", None)]


@pytest.mark.parametrize(
    ("before", "after", "place"),
    [
        (
            [("teacher", 9, 3), ("student", 9, 3)],
            [("teacher", 9, 3), ("student", 9, 9)],
            "student.head (Linear)",
        ),
        ([("teacher", 9, 3), ("student", 9, 3)], [("teacher", 9, 9), ("student", 9, 9)], "head (Linear)"),
        ([("policy", 9, 3)], [("policy", 9, 3), ("reference", 9, 3)], "reference (Net)"),
        ([("", 9, 3), ("", 9, 3)], [("teacher", 9, 3), ("student", 9, 9)], "head (Linear)"),
        ([("big", 9, 3), ("small", 9, 3)], [("teacher", 9, 3), ("student", 9, 9)], "head (Linear)"),
        ([("model", 9, 3)], [("model", 9, 9)], "head (Linear)"),
    ],
    ids=["one of two", "both", "a new one", "an older agent", "renamed", "alone"],
)
def test_a_change_is_in_the_model_that_has_it(tmp_path, before, after, place):
    titles = [
        f["title"] for f in findings(models_run(tmp_path / "a", *before), models_run(tmp_path / "b", *after))
    ]
    assert any(title.startswith(place) for title in titles), titles


@pytest.mark.parametrize(("gaps", "gap_ns"), [(1, 20 * MS), (50, 400 * US)])
def test_the_function_that_holds_the_gil_is_named(tmp_path, gaps, gap_ns):
    holder = [
        (f"{PYTHON}/threading.py", 1030, "_bootstrap", ""),
        ("/app/log.py", 5, "encode", "json.dumps(rows)"),
    ]

    def run(name, duration_ns):
        def extra(machine, step):
            machine.synchronize()
            for _ in range(gaps):
                options = {"holder": holder, "holder_name": f"writer-{step}"}
                machine.host(duration_ns, at("step", 50), "waiting_for_gil", **options)
                machine.launch("small", 10 * US, at("step", 50))

        return machine_run(tmp_path / name, extra, True)

    before, after = run("a", 0), run("b", gap_ns)
    assert "GIL, held in encode" in findings(before, after)[0]["title"]
    assert "writer-*" in tpagent("report", after, "--by", "idle", "--json").stdout
