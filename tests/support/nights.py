"""Writes synthetic histories: one summary for each night of a workload."""

import dataclasses
import hashlib
import random
import shutil
from pathlib import Path

from support.command import tpagent
from support.machine import Machine, at
from support.traces import Trace, tensor

DAY_NS = 86_400 * 10**9
# 2025-03-01 02:00 UTC.
FIRST_NIGHT_NS = 1_740_794_400 * 10**9


@dataclasses.dataclass
class Kernel:
    name: str
    duration_ns: float
    launches: int = 20
    line: int = 10
    num_warps: int = 4
    rows: int = 1024
    file: str = "/app/model.py"
    source: str = ""


def commit_of(night):
    return hashlib.sha1(f"synthetic {night}".encode()).hexdigest()


def add_night(
    history, night, kernels, *, workload="train", slowdowns=(1,), exit_status=0, labels=None, **header
):
    """slowdowns has a factor for each rank. Other keywords go to Trace.process. Returns the file."""
    name = f"{hashlib.sha1(ascii(workload).encode()).hexdigest()[:6]}-{night:03}"
    trace, chance = Trace(Path(history).parent / f"trace-{name}"), random.Random(name)
    header |= {"run": name, "wall_ns": FIRST_NIGHT_NS + night * DAY_NS}
    header["labels"] = {"workload": workload, "commit": commit_of(night)} | (labels or {})
    for rank, slowdown in enumerate(slowdowns):
        process = trace.process(rank=rank, host=f"node{rank}", **header)
        loaded = [
            process.triton_kernel(one.name, parameters=["x"], num_warps=one.num_warps) for one in kernels
        ]
        for kernel, facts in zip(kernels, loaded, strict=True):
            stack = [
                ("/app/train.py", 40, "main", "train_step(batch)"),
                ("/env/site-packages/torch/nn/modules/module.py", 1700, "_call_impl", "return forward(x)"),
                (kernel.file, kernel.line, "forward", kernel.source or f"y = {kernel.name}(x)"),
                ("/env/site-packages/triton/runtime/jit.py", 700, "run", "kernel.run(*args)"),
            ]
            shape = {
                "grid": [kernel.rows],
                "block": [32 * kernel.num_warps],
                "args": [tensor([kernel.rows, 512])],
            }
            for _ in range(kernel.launches):
                process.launch(
                    facts, round(kernel.duration_ns * slowdown * chance.gauss(1, 0.004)), stack=stack, **shape
                )
        process.close(exit_status)
    path = Path(history) / f"{name}.tps"
    tpagent("summarize", trace.folder, "-o", path)
    shutil.rmtree(trace.folder)
    return path


@dataclasses.dataclass
class Night:
    """A run of marked steps. With none, it runs a step's kernels once."""

    ms: float
    steps: int = 30
    # How far a step may be from ms, as a fraction. Half are above it, and half below.
    spread: float = 0
    # The kernels that a step runs, of which a second is a recorded reason for a change.
    kernels: int = 1
    labels: dict = dataclasses.field(default_factory=dict)


def write_steps(folder, night, seed, **header):
    machine = Machine(Trace(folder).process(host_collector=True, **header))
    signs = [(-1) ** step for step in range(night.steps)]
    random.Random(seed).shuffle(signs)
    for sign in [0, *signs]:
        start_ns = machine.now_ns
        for kernel in range(night.kernels):
            duration_ns = night.ms * 1e6 * (1 + night.spread * sign) / night.kernels
            machine.launch(f"layer{kernel}", round(duration_ns), at("forward", 30 + kernel))
        machine.synchronize(at("log", 40))
        if night.steps:
            machine.process.step_mark("call", start_ns, machine.now_ns - start_ns, key="block", name="train")
    machine.process.close()


def add_steps(history, *nights, first=0):
    """A night is a Night, or its ms. Night N has the commit cN and the file NN.tps. Returns the files."""
    paths = []
    for number, given in enumerate(nights, first):
        night = given if isinstance(given, Night) else Night(given)
        folder = Path(history).parent / f"trace-{number}"
        labels = {"workload": "train", "commit": f"c{number}"} | night.labels
        wall_ns = FIRST_NIGHT_NS + number * DAY_NS
        write_steps(folder, night, number, run=f"night{number}", wall_ns=wall_ns, labels=labels)
        paths.append(Path(history) / f"{number:02}.tps")
        tpagent("summarize", folder, "-o", paths[-1])
        shutil.rmtree(folder)
    return paths
