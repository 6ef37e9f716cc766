"""A synthetic trainer whose every part takes the time that a test sets, and histories of it."""

import dataclasses
import shutil

from support import ROOT
from support.analysis import NIGHT_NS, summarize
from support.machine import MS, TORCH, Machine, at
from support.traces import WALL_NS, Trace

# What the start-up can do, and the library's frame that shows it.
FRAMES = {
    "weights": (f"{TORCH}/serialization.py", 1400, "load", ""),
    "dynamo": (f"{TORCH}/_dynamo/convert_frame.py", 700, "_compile", ""),
    "inductor": (f"{TORCH}/_inductor/compile_fx.py", 900, "compile_fx", ""),
    "cache": (f"{TORCH}/_inductor/codecache.py", 1200, "load_with_key", ""),
}
WARM = {"weights": 1000, "cache": 500}
COLD = {"weights": 1000, "dynamo": 2000, "inductor": 6000}
# From before summaries held a job's parts. It has steps.
OLD_SUMMARY = ROOT / "tests/compatibility/07db630/summaries/epochs.tps"


@dataclasses.dataclass
class Job:
    """Times are in milliseconds. There is one step of warm-up before the steady ones."""

    start_up: dict = dataclasses.field(default_factory=lambda: WARM)
    # 0 if it is not known.
    before_cuda: float = 0
    steps: int = 100
    step: float = 20
    samples: int = 0
    # Five evaluation steps of 10 ms follow each so many steps.
    evaluate_every: int = 0
    # Host code within the steps with these numbers.
    stalls: dict = dataclasses.field(default_factory=dict)
    stalling_function: str = "upload"
    shut_down: float = 0
    exit_status: int = 0

    def marked(self, machine, kind, gpu_ms, stall_ms=0, **load):
        start_ns = machine.now_ns
        machine.launch(kind, round(gpu_ms * MS), at(kind, 30))
        machine.synchronize(at(kind, 31))
        machine.host(round(stall_ms * MS), at(self.stalling_function, 41))
        machine.process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block", name=kind, **load)

    def write(self, folder, **header):
        process = Trace(folder).process(host_collector=True, age_ns=round(self.before_cuda * MS), **header)
        machine = Machine(process)
        for line, (doing, ms) in enumerate(self.start_up.items(), 10):
            machine.host(round(ms * MS), at("prepare", line, FRAMES[doing]))
        for number in range(self.steps + 1):
            self.marked(machine, "train", self.step, self.stalls.get(number, 0), samples=self.samples)
            if self.evaluate_every and number % self.evaluate_every == self.evaluate_every - 1:
                for _ in range(5):
                    self.marked(machine, "evaluate", 10)
        machine.host(round(self.shut_down * MS), at("finish", 80))
        process.close(self.exit_status)
        return folder


def add_jobs(history, *jobs, first=0, **labels):
    """Night N has the commit cN and the file NN.tps. Returns the files."""
    paths = []
    for number, job in enumerate(jobs, first):
        header = {"run": f"night{number}", "wall_ns": WALL_NS + number * NIGHT_NS}
        header["labels"] = {"workload": "train", "commit": f"c{number}"} | labels
        folder = job.write(history.parent / f"trace-{number}", **header)
        paths.append(summarize(history / f"{number:02}.tps", folder))
        shutil.rmtree(folder)
    return paths


def add_old_summary(history):
    return summarize(history / "old.tps", OLD_SUMMARY, "--labels", "workload=train")
