"""Parts of synthetic programs whose steps have to be found, and readings of the steps that were."""

import pytest

from support.machine import MS, OPTIMIZER, TORCH, US, at

PYTHON = "/usr/lib/python3.12"
QUEUE = [(f"{PYTHON}/queue.py", 171, "get", ""), (f"{PYTHON}/threading.py", 355, "wait", "")]
AUTOGRAD = [("_ZN5torch8autograd6Engine11thread_mainEv", "/lib/libtorch_cpu.so", 64)]


def medians(steps):
    """Each kind's, in milliseconds."""
    return {kind["name"]: pytest.approx(kind["p50_ns"] / MS, rel=0.03) for kind in steps["kinds"]}


def counts(steps):
    return {kind["name"]: kind["steady"] for kind in steps["kinds"]}


def total(steps):
    return steps["warm_up"] + steps["steady"]


def backward(machine, caller):
    """Takes 3 ms."""
    machine.launch("fill", US, [*caller, (f"{TORCH}/autograd/__init__.py", 231, "_make_grads", "")])
    for _ in range(3):
        machine.launch("gradient", MS, native=AUTOGRAD, thread=2)


def update(machine, caller, key=1, marked=True):
    """Takes 1 ms."""
    machine.launch("adam", MS, [*caller, OPTIMIZER])
    if marked:
        machine.process.step_mark("optimizer", machine.now_ns - 100, 100, key=key)


def train(machine, function, key=1, marked=True):
    """Takes 11 ms."""
    machine.forward(at(function, 30))
    backward(machine, at(function, 31))
    update(machine, at(function, 32), key, marked)
