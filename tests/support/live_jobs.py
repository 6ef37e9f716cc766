"""Synthetic processes whose whole life is known, from their start-up to their shut-down."""

import time

from support.jobs import all_reduce, new_rank
from support.machine import LAUNCH_NS, MS, TORCH, Machine, at
from support.traces import Trace

SECOND = 1000 * MS
STEP_NS, STALL_NS, FRAME_NS = 100 * MS, 500 * MS, 2 * SECOND
IMPORTING = ("<frozen importlib._bootstrap>", 1360, "_find_and_load", "")
SAVING = (f"{TORCH}/serialization.py", 900, "save", "")


class Job:
    """A live process that writes a frame every 2 s, and had run for 3 s when CUDA started.

    Its steps are tpagent.step() blocks, or batches if it serves. With windows, its only one is the start-up.
    """

    def __init__(self, folder, *, windows=False, serves=False, wall_ns=None, **header):
        self.windows, self.serves, self.wall_ns = windows, serves, wall_ns or time.time_ns()
        header |= {"every_ns": 600 * SECOND, "has_flight_recorder": True} if windows else {}
        self.process = Trace(folder).process(
            host_collector=True, age_ns=3 * SECOND, wall_ns=self.wall_ns, **header
        )
        self.machine, self.written_ns = Machine(self.process), self.process.now_ns

    @property
    def is_between_windows(self):
        return self.windows and self.process.state["state"] != 0

    def write_if_due(self):
        if self.process.now_ns - self.written_ns >= FRAME_NS:
            self.process.flush()
            self.written_ns = self.process.now_ns

    def host(self, duration_ns, stack=None, state="running"):
        for done_ns in range(0, duration_ns, FRAME_NS):
            ns = min(FRAME_NS, duration_ns - done_ns)
            self.machine.host(ns, stack, state, in_flight=self.is_between_windows)
            self.write_if_due()

    def start_up(self):
        """12 s of imports, and a first step of 1 s."""
        self.host(12 * SECOND, at("load", 5, IMPORTING))
        self.step(gpu_ns=SECOND)
        if self.windows:
            self.process.enter("between_windows")

    def step(self, kind="train", *, gpu_ns=STEP_NS, stalls=False, start_ns=None):
        """start_ns is for a step that has been open since then."""
        process = self.process
        start_ns = start_ns or process.now_ns
        if self.serves:
            process.step_mark("batch", start_ns, key="vllm", name="decode", requests=8, tokens=8)
        if stalls:
            self.host(STALL_NS, at("collate", 15), "collecting_garbage")
        if self.is_between_windows:
            self.machine.host(gpu_ns)
        else:
            self.machine.launch("layer", gpu_ns - 2 * LAUNCH_NS, at("forward", 30))
            self.machine.synchronize(at("forward", 31))
        if not self.serves:
            process.step_mark("call", start_ns, process.now_ns - start_ns, key="block", name=kind, samples=8)
        self.write_if_due()

    def omit(self, steps, no_work_ns=0):
        """Steps, and waits among them, whose marks the agent left out."""
        ns = steps * STEP_NS + no_work_ns
        self.process.step_mark(
            "omitted", self.process.now_ns, ns, omitted_steps=steps, omitted_no_work_ns=no_work_ns
        )
        self.host(ns)

    def rest(self, duration_ns):
        self.process.step_mark("no_work", self.process.now_ns, key="vllm")
        self.host(duration_ns)

    def save(self, duration_ns):
        self.host(duration_ns, at("checkpoint", 60, SAVING))

    def shut_down(self, exit_status=0):
        """Takes 1 s."""
        self.host(SECOND, at("clean_up", 80))
        self.process.close(exit_status)


def train_with_ranks(folder, **header):
    """Two ranks make 300 steps. Rank 1 collects garbage in one of them, while rank 0 waits for it."""
    trace, wall_ns = Trace(folder), time.time_ns()
    # Their own clocks differ by this much.
    ranks = [new_rank(trace, number, 2, wall_ns=wall_ns - number * 919 * MS, **header) for number in range(2)]
    for step in range(300):
        if step == 120:
            ranks[1].process.run_python(STALL_NS, at("collate", 15), "collecting_garbage")
        for rank in ranks:
            rank.compute("layer", STEP_NS)
        all_reduce(ranks, 1)
        for rank in ranks:
            rank.process.step_mark("optimizer", rank.process.now_ns - 1000, 1000)
            if step % 20 == 19:
                rank.process.flush()
    for rank in ranks:
        rank.process.close()
    return folder
