"""Host and GPU memory stay flat, beside a bare CUPTI subscriber that does the same work.

A case stops early once its time is up, and the summary says how far it came. TPAGENT_TEST_FULL_SIZE=1 lifts
the limit.
"""

import math
import os
import time

import pytest
from tritonparse_parity import assert_none

from support.gpu import anonymous_mb, python, scenario

MB = 1 << 20
ROUNDS, LEAST_ROUNDS = 40, 4
# Steps at full size, and kernel runs in each.
CASES = {
    "replays": (30_000, 1000),
    "graphs": (100_000, 1),
    "threads": (10_000, 1),
    "modules": (10_000, 1 / 25),
    "strings": (1_000_000, 1),
}


def take_steps(programs, steps):
    """All at once. Returns each program's host bytes, and the GPU's used bytes once all are idle."""
    for program in programs:
        program.send(steps)
    host = [int(program.read_line().split()[0]) for program in programs]
    return host, int(programs[0].ask(0).split()[1])


@pytest.mark.alone
@pytest.mark.parametrize(
    ("case", "seconds"), [("replays", 8), ("graphs", 4), ("threads", 3), ("modules", 4), ("strings", 5)]
)
def test_memory_is_flat(lab, note, case, seconds):
    size, runs_per_step = CASES[case]
    steps = size // ROUNDS
    agent, floor = (
        lab.start("agent", scenario(f"grow_{case}")),
        lab.start_floor("floor", scenario(f"grow_{case}")),
    )
    take_steps([agent, floor], 1)
    # The two would take twice as long on a busy GPU, so the floor stops where its memory has settled.
    floor_rounds = 1 if case == "replays" else ROUNDS
    deadline = time.monotonic() + (math.inf if os.environ.get("TPAGENT_TEST_FULL_SIZE") else seconds)
    ours, bare, gpu = [], [], []
    while len(ours) < LEAST_ROUNDS or (len(ours) < ROUNDS and time.monotonic() < deadline):
        host, used = take_steps([agent, floor] if len(ours) < floor_rounds else [agent], steps)
        ours.append(host[0] / MB)
        bare.append(host[1] / MB if host[1:] else bare[-1])
        gpu.append(used / MB)
    floor.finish()
    taken, half = 1 + steps * len(ours), len(ours) // 2
    note(
        f"{taken - 1} of {size} steps; MB at the start, middle and end: "
        + "; ".join(
            f"{k} {v[0]:.0f} {v[half]:.0f} {v[-1]:.0f}"
            for k, v in [("agent", ours), ("floor", bare), ("GPU", gpu)]
        )
    )
    report = agent.finish().recording.report()
    excess = [a - b for a, b in zip(ours, bare, strict=True)]
    # Capped caches may still be filling in a run that was cut short.
    settled = len(ours) < ROUNDS or excess[-1] - max(excess[: half + 1]) <= 8
    checks = {
        f"{max(excess):.0f} MB above the floor": max(excess) <= 64,
        "host memory still grows in the second half": settled,
        "GPU memory grows": gpu[-1] - gpu[half] <= 8,
        f"{report['dropped']} dropped, {report['untimed']} untimed": report["dropped"]
        == report["untimed"]
        == 0,
    }
    assert_none(fault for fault, holds in checks.items() if not holds)
    ran = sum(kernel["count"] for kernel in report["kernels"] if not kernel["name"].startswith("mem"))
    assert ran == math.ceil(taken * runs_per_step)


def test_pytorch_stays_within_64_mb_of_the_floor(lab, note):
    """PyTorch's libraries bring far more modules and symbols than the C scenarios."""
    command = python("training.py", "eager")
    programs = [lab.start("agent", command).send(), lab.start_floor("floor", command).send()]
    for program in programs:
        program.read_line()
    # The writer names the native frames.
    time.sleep(1)
    ours, bare = (anonymous_mb(program.process.pid) for program in programs)
    note(f"agent {ours:.0f} MB, floor {bare:.0f} MB")
    assert ours - bare <= 64


def test_a_higher_cap_records_every_lazy_load_of_pytorch(lab, note):
    command = python("training.py", "eager")
    programs = [lab.start(cap, command, TPAGENT_MAX_MODULE_MEMORY=cap).send() for cap in ("32M", "1G")]
    capped, whole = (program.finish().recording for program in programs)
    sizes = [
        [event.module.size for event in recording.module_events if event.module.lazy and not event.unload]
        for recording in (capped, whole)
    ]
    note(", ".join(f"{len(loads)} lazy loads of {sum(loads) / MB:.0f} MB" for loads in sizes))
    assert capped.last_totals().lazy_loads_end_ns and not whole.last_totals().lazy_loads_end_ns
    assert sizes[0] == sizes[1][: len(sizes[0])] != sizes[1]
