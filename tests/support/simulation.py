"""Seeded runs on a noisy host, and how often diff is right about them. docs/diff.md gives the method."""

import dataclasses
import itertools
import json
import math
import random
import shutil

from support.analysis import summarize
from support.command import tpagent
from support.machine import US, Machine, at
from support.traces import Trace

STEPS, SLOWDOWN = 200, 0.1
HICCUP_FACTOR = 1.8
# The deviation of the GPU's speed between runs.
GPU_NOISE = 0.005


@dataclasses.dataclass
class Program:
    """The noise is that of recordings of such a program. All of it is in deviations of a logarithm."""

    launches: int
    # The means of a pause between two launches, and of a kernel.
    pause_us: float
    kernel_us: float
    # Between runs: of the host's speed, of each pause's own, and of the speed's drift from start to end.
    host: float
    place: float
    drift: float
    # Within a run: of a step's host speed with its correlation to the step before, of a pause, of a batch.
    step: float
    correlation: float
    pause: float
    batch: float = 0
    # The share of the steps in which the host is slower by HICCUP_FACTOR.
    hiccups: float = 0
    serves: bool = False


PROGRAMS = {
    "server": Program(20, 90, 25, 0.045, 0.015, 0.14, 0.11, 0.42, 0.12, hiccups=0.02, serves=True),
    "trainer": Program(96, 57, 43, 0.125, 0.045, 0.29, 0.06, 0.05, 0.33, hiccups=0.02, batch=0.085),
    "gpu-bound": Program(16, 60, 400, 0.02, 0.025, 0.03, 0.035, 0.15, 0.27, batch=0.001),
}


def host_speeds(program, dice):
    level, drift, state = dice.gauss(0, program.host), dice.gauss(0, program.drift), dice.gauss(0, 1)
    for step in itertools.count():
        state = program.correlation * state + dice.gauss(0, math.sqrt(1 - program.correlation**2))
        hiccup = HICCUP_FACTOR if dice.random() < program.hiccups else 1
        yield hiccup * math.exp(level + drift * (step / STEPS - 0.5) + program.step * state)


def loads(dice):
    """A server's requests wander around a level that differs by up to four times between runs."""
    level, state = 4 * 4 ** dice.random(), 0
    while True:
        state = 0.9 * state + dice.gauss(0, 0.25)
        yield max(1, round(level * math.exp(state)))


def write_run(folder, program, seed, slower):
    """slower is None, or where each step spends SLOWDOWN more: in "host" code or in a "kernel"."""
    dice, shape = random.Random(seed), random.Random(0)
    # A few places hold much of the host's time.
    sizes = [shape.lognormvariate(0, 0.9) for _ in range(program.launches)]
    scale_ns = program.pause_us * US * len(sizes) / sum(sizes)
    pauses_ns = [scale_ns * size * dice.lognormvariate(0, program.place) for size in sizes]
    kernel_ns = program.kernel_us * US * dice.lognormvariate(0, GPU_NOISE)
    machine = Machine(Trace(folder).process(host_collector=True))
    for _, speed, requests in zip(range(STEPS + 1), host_speeds(program, dice), loads(dice), strict=False):
        start_ns, size = machine.now_ns, dice.lognormvariate(0, program.batch)
        growth = 0.6 + 0.05 * requests if program.serves else 1
        if program.serves:
            load = {"requests": requests, "tokens": requests}
            machine.process.step_mark("batch", start_ns, key="vllm", name="decode", **load)
        for place, pause_ns in enumerate(pauses_ns):
            # A scheduler's code takes longer for more requests, and a model's does not.
            own = growth if place < 3 else 1
            machine.host(round(pause_ns * own * speed * dice.lognormvariate(0, program.pause)))
            machine.launch(f"kernel{place}", round(kernel_ns * size * growth), at("step", 30))
        machine.synchronize(at("step", 40))
        extra_ns = round(SLOWDOWN * (machine.now_ns - start_ns))
        machine.host(extra_ns * (slower == "host"))
        machine.launch("last", US + extra_ns * (slower == "kernel"), at("step", 41))
        machine.synchronize(at("step", 42))
        if not program.serves:
            machine.process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block", name="train")
    machine.process.close()


def summary_of(folder, name, number, slower=None):
    seed = f"{name}-{slower}-{number}"
    write_run(folder / seed, PROGRAMS[name], seed, slower)
    summary = summarize(folder / f"{seed}.tps", folder / seed)
    shutil.rmtree(folder / seed)
    return summary


def judge(pairs, truth):
    """The share of each verdict, and of the intervals that hold the truth."""
    counts = dict.fromkeys(("pass", "inconclusive", "regression", "not_comparable", "covered"), 0)
    for before, after in pairs:
        result = json.loads(tpagent("diff", before, after, "--json").stdout)
        change = result["step"]["like_for_like"]
        counts[result["verdict"]] += 1
        counts["covered"] += bool(change) and change["low"] <= truth <= change["high"]
    return {name: count / len(pairs) for name, count in counts.items()}


def simulate(folder, name, runs, partners):
    """Each of that many runs is the baseline of that many others, and of as many slower ones."""
    same = [summary_of(folder, name, number) for number in range(runs)]
    slow = [summary_of(folder, name, number, ("host", "kernel")[number % 2]) for number in range(runs)]

    def pairs(others):
        return [(same[i], others[(i + k) % runs]) for i in range(runs) for k in range(1, partners + 1)]

    return {"unchanged": judge(pairs(same), 0), "slower": judge(pairs(slow), SLOWDOWN)}
