"""Marked steps whose host, load and noise a test sets one by one, and diff's verdict on two such runs."""

import dataclasses
import itertools
import random

from support.analysis import diff, summarize
from support.command import tpagent
from support.jobs import gpu_sample
from support.machine import MS, US, Machine, at
from support.traces import Trace

# Four each of a driver's, a framework's and a program's lengths. They add up to 4.6 ms.
PAUSES_US = tuple(us for us in (20, 80, 250, 800) for _ in range(4))


@dataclasses.dataclass
class Loop:
    """A step has small launches between its pauses, and then waits for one kernel of gpu_ms.

    A value that may differ from step to step can be given as a function of the step's number.
    """

    steps: int = 60
    kind: str = "train"
    gpu_ms: float = 10
    pauses_us: tuple = ()
    # A factor for all pauses.
    host: float = 1
    # The deviation of the kernel's time, as a share of it.
    spread: float = 0
    # Host code after the wait: within the step, and before the next one.
    host_ms: float = 0
    between_ms: float = 0
    # The host is held up for so long in one pause of each step: in turn, in one of the first so many.
    interrupted_ms: float = 0
    interrupted_places: int = 1
    interrupted_state: str = "running"
    # The kernel waits so long for the GPU, on which that many other processes run.
    waiting_ms: float = 0
    others: int = 0
    start_up_ms: float = 0
    samples: int = 0
    tokens: int = 0
    blocks: int = 1
    # After each 20 steps come evaluation steps with these times.
    evaluation_ms: tuple = ()
    timed_waits: bool = True

    def value(self, name, step):
        value = getattr(self, name)
        return value(step) if callable(value) else value

    def step(self, machine, number, dice):
        for place, pause_us in enumerate(self.value("pauses_us", number)):
            if place:
                machine.launch(f"small{place}", US, at("prepare", 20))
            machine.host(round(pause_us * US * self.value("host", number)))
            # The first steps show what a pause usually takes.
            if number > 2 and place == number % self.interrupted_places:
                machine.host(round(self.interrupted_ms * MS), at("prepare", 20), self.interrupted_state)
        if self.waiting_ms:
            machine.gpu_ns[0, 0] = machine.now_ns + round(self.waiting_ms * MS)
        gpu_ns = round(self.value("gpu_ms", number) * MS * dice.gauss(1, self.spread))
        machine.launch("layer", gpu_ns, at("forward", 30), blocks=self.value("blocks", number))
        machine.synchronize(at("log", 40) if self.timed_waits else None)
        machine.host(round(self.value("host_ms", number) * MS), at("save", 41))

    def write(self, folder, **header):
        machine = Machine(Trace(folder).process(host_collector=self.timed_waits, **header))
        process, dice = machine.process, random.Random(folder.name)
        process.wait(round(self.start_up_ms * MS))
        for number in range(self.steps + 1):
            start_ns = machine.now_ns
            process.add("gpu_samples", gpu_sample(start_ns, others=self.others))
            self.step(machine, number, dice)
            load = {name: self.value(name, number) for name in ("samples", "tokens")}
            process.step_mark(
                "call", start_ns, machine.now_ns - start_ns, key="block", name=self.kind, **load
            )
            machine.host(round(self.between_ms * MS), at("load", 10))
            for duration_ms in self.evaluation_ms if number % 20 == 19 else ():
                start_ns = machine.now_ns
                machine.launch("score", round(duration_ms * MS), at("evaluate", 50))
                machine.synchronize(at("evaluate", 51))
                process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block", name="evaluate")
        process.close()
        return folder


class Verdicts:
    """Call it with two runs, each a Loop or a trace, and the exit code. It returns like_for_like."""

    def __init__(self, folder):
        self.folders = (folder / f"run{number}" for number in itertools.count())
        self.result, self.text = None, None

    def stored(self, run):
        folder = next(self.folders)
        return summarize(folder.with_suffix(".tps"), run.write(folder) if isinstance(run, Loop) else run)

    def __call__(self, before, after, status, *options):
        runs = self.stored(before), self.stored(after)
        self.text = tpagent("diff", *runs, *options).stdout
        print(self.text)
        self.result = diff(*runs, status, *options)
        return self.result["step"]["like_for_like"]
