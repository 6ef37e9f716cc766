"""Loops that follow each other are kinds of step, unless one is start-up or another form of the next."""

import itertools

import pytest

from support.analysis import report
from support.loops import AUTOGRAD
from support.machine import MS, US, at

GRADIENTS = ("/venv/lib/python3.12/site-packages/torch/autograd/__init__.py", 231, "_make_grads", "")


@pytest.fixture
def kinds_of(machine, tmp_path):
    """Each kind's steady steps, mean in milliseconds and whether it is beside the main loop."""

    def finish():
        machine.finish()
        machine.process.close()
        kinds = report(tmp_path)["steps"]["kinds"]
        return {kind["name"]: (kind["steady"], kind["mean_ns"] / MS, kind["beside"]) for kind in kinds}

    return finish


def main(count, milliseconds):
    return count, pytest.approx(milliseconds, rel=0.02), False


def beside(count, milliseconds):
    return count, pytest.approx(milliseconds, rel=0.02), True


def python(function, line):
    return {"stack": at(function, line)}


def native(function, line):
    return {"native": [("main", "/app/solver", 16), (function, "/app/solver", line)]}


def loop(machine, function, turns, kernels, *, place=python, wait="own", line=20):
    """kernels has milliseconds by name. A first turn that loads one after its start is warm-up."""
    for _ in range(turns):
        if wait == "shared with a launch":
            machine.launch("flush", 10 * US, **place("harness", 8), args=b"cache")
        for offset, (name, milliseconds) in enumerate(kernels.items()):
            machine.launch(name, int(milliseconds * MS), **place(function, line + offset), args=b"grid")
        if wait:
            start_ns = machine.now_ns
            machine.synchronize()
            site = place(function, line + 9) if wait == "own" else place("harness", 9)
            machine.process.timed_call("cuStreamSynchronize", start_ns, machine.now_ns - start_ns, **site)


FIT = {"forward": 10, "backward": 20, "update": 1}
WAITS = [None, "own", "shared", "shared with a launch"]


@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize("place", [python, native])
@pytest.mark.parametrize(("turns", "milliseconds"), [(30, 50), (1000, 3), (30, 5), (400, 0.5)])
def test_two_loops_are_two_kinds(machine, kinds_of, place, wait, turns, milliseconds):
    loop(machine, "fit", 30, FIT, place=place, wait=wait)
    loop(machine, "sample", turns, {"infer": milliseconds, "pick": 0.1}, place=place, wait=wait)
    first, second = (beside, main) if turns * milliseconds > 30 * 31 else (main, beside)
    mean = milliseconds + 0.1 + 0.01 * (wait == "shared with a launch") + 0.01 * bool(wait)
    assert kinds_of() == {"fit": first(29, 31), "sample": second(turns - 1, mean)}


@pytest.mark.parametrize("wait", ["own", "shared"])
@pytest.mark.parametrize("order", list(itertools.permutations([10, 11, 12])), ids=str)
def test_three_loops_of_one_function_are_three_kinds(machine, kinds_of, order, wait):
    for number in order:
        loop(machine, "run", 20, {f"solve{number}": number}, wait=wait, line=10 * number)
    assert kinds_of() == {"run": main(20, 12), "other": beside(20, 11), "other_2": beside(20, 10)}


@pytest.mark.parametrize("turns", [10, 100])
def test_each_loop_has_its_warm_up_and_what_lies_between_is_in_no_step(machine, kinds_of, turns):
    for function, count, kernels in [("fit", 30, FIT), ("sample", turns, {"infer": 15, "pick": 5})]:
        machine.launch(f"prepare_{function}", 40 * MS, at(function, 10))
        machine.host(2000 * MS)
        for milliseconds in (3, 2):
            loop(machine, function, 1, {name: milliseconds * own for name, own in kernels.items()})
        loop(machine, function, count, kernels)
    first, second = (main, beside) if turns == 10 else (beside, main)
    assert kinds_of() == {"fit": first(30, 31), "sample": second(turns, 20)}


def test_a_few_long_steps_count_beside_very_many_short_ones(machine, kinds_of):
    loop(machine, "fit", 5, FIT)
    loop(machine, "sample", 1500, {"infer": 3})
    assert kinds_of() == {"fit": beside(4, 31), "sample": main(1500, 3)}


@pytest.mark.parametrize(("wait", "steady"), [("own", 30), ("shared", 29)])
def test_a_warm_up_loop_with_the_same_kernels_is_no_kind(machine, kinds_of, wait, steady):
    loop(machine, "warm", 5, FIT, wait=wait)
    loop(machine, "fit", 30, FIT, wait=wait)
    assert list(kinds_of().values()) == [main(steady, 31)]


def test_nor_is_that_of_a_loop_beside_the_main_one(machine, kinds_of):
    loop(machine, "fit", 30, FIT)
    loop(machine, "warm", 5, {"infer": 20})
    loop(machine, "sample", 20, {"infer": 20})
    assert kinds_of() == {"fit": main(29, 31), "sample": beside(20, 20)}


@pytest.mark.parametrize("same", [False, True])
def test_a_graph_takes_over_from_the_eager_steps_whose_kernels_it_runs(machine, kinds_of, same):
    loop(machine, "eager", 10, {f"node{index}" if same else f"own{index}": 5 for index in range(3)})
    machine.capture(1, [4 * MS] * 3, at("capture", 10))
    for _ in range(50):
        machine.replay(1, at("replay", 30))
        machine.synchronize(at("replay", 31))
    assert kinds_of() == {"replay": main(50, 12)} | ({} if same else {"eager": beside(9, 15)})


@pytest.mark.parametrize("marked", [False, True])
def test_training_is_a_kind_beside_a_far_longer_use_of_its_model(machine, kinds_of, marked):
    for _ in range(10):
        machine.forward(at("fit", 30))
        machine.launch("fill", US, at("fit", 31, GRADIENTS))
        machine.launch("gradient", 6 * MS, native=AUTOGRAD, thread=2)
        machine.optimize(marked)
    machine.synchronize()
    for _ in range(200):
        machine.forward(at("generate", 60))
        machine.fetch(at("generate", 61))
    assert kinds_of() == {"train": beside(9, 15), "generate": main(200, 7)}


@pytest.mark.parametrize("marked", [False, True])
def test_loops_before_and_after_an_optimizers_steps_are_beside_them(machine, kinds_of, marked):
    loop(machine, "simulate", 20, {"advect": 30})
    for _ in range(20):
        machine.train(marked)
    machine.synchronize()
    loop(machine, "render", 20, {"trace": 8})
    assert kinds_of() == {"simulate": beside(20, 30), "train": main(19, 15), "render": beside(20, 8)}


def test_two_models_after_the_training_are_two_kinds(machine, kinds_of):
    for _ in range(30):
        machine.train(marked=True)
    for line, duration_ns in [(60, MS), (70, 250 * US)]:
        for _ in range(10):
            machine.forward(at("score", line), duration_ns=duration_ns, variant=f"_{line}")
    assert kinds_of() == {"train": main(29, 15), "evaluate": beside(10, 14), "evaluate_2": beside(10, 3.5)}


@pytest.mark.parametrize("waits", [False, True])
def test_loading_weights_is_no_kind_though_the_run_is_short(machine, kinds_of, waits):
    for tensor in range(200):
        machine.launch("convert", 300 * US, at("load", 10), args=bytes([tensor]))
        if waits:
            machine.synchronize(at("load", 11))
    loop(machine, "fit", 10, FIT)
    assert kinds_of() == {"fit": main(9, 31)}


def test_a_loop_that_waits_for_each_turn_may_work_on_new_memory(machine, kinds_of):
    for chunk in range(20):
        machine.launch("encode", 10 * MS, at("index", 10), args=bytes([chunk]))
        machine.synchronize(at("index", 11))
    loop(machine, "fit", 30, FIT)
    assert kinds_of() == {"index": beside(20, 10), "fit": main(29, 31)}


def test_a_slight_loop_is_no_kind(machine, kinds_of):
    loop(machine, "calibrate", 10, {"probe": 1})
    loop(machine, "fit", 30, FIT)
    assert kinds_of() == {"fit": main(29, 31)}


def test_a_loop_that_changes_a_small_part_goes_on(machine, kinds_of):
    for step in range(40):
        machine.launch("solve", 10 * MS, at("advance", 20))
        machine.launch(f"limit{step // 20}", MS, at("advance", 21 + step // 20))
    assert kinds_of() == {"advance": main(39, 11)}
