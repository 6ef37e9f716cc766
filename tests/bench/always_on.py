"""What TPAGENT_EVERY costs, on a GPU.

One process runs each kind of work: with no agent, with a dormant one, and then through windows that
`tpagent ctl` asks for. Each window is a round of off, on and off. Intervals are 95%.
"""

import argparse
import bisect
import ctypes
import itertools
import json
import os
import select
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import AGENT
from support.gpu import WORKLOADS, Lab, Program, missing_gpu

WORK = ["eager", "decode", "large-decode", "gpu-bound", "llama", "resnet"]
INTERVAL_SECONDS = 60
# Around a window, the time in which attaching and detaching may slow a step.
MARGIN_NS = 100_000_000
BLOCKS = 8


def run_worker(work: str) -> None:
    """Answers a line with the times at which steps ended until the next line came. "load" loads the agent."""
    sys.path.insert(0, str(WORKLOADS))
    import models
    import torch

    step = getattr(models, work.replace("-", "_"))()
    for _ in range(10):
        step()
    torch.cuda.synchronize()
    print("ready", flush=True)
    while request := os.read(0, 64):
        if request.startswith(b"load"):
            ctypes.CDLL(str(AGENT)).InitializeInjection()
        ends = []
        print("running", flush=True)
        while len(ends) % 4 or not select.select([0], [], [], 0)[0]:
            step()
            torch.cuda.synchronize()
            ends.append(time.monotonic_ns())
        os.read(0, 64)
        print(json.dumps(ends), flush=True)


def steps_during(program: Program, request: str, wait) -> list[int]:
    program.ask(request)
    wait()
    return json.loads(program.ask("stop"))


def durations(ends: list[int]) -> list[int]:
    return [end - start for start, end in itertools.pairwise(ends)]


def mean_and_error(values: list[float]) -> tuple[float, float]:
    # Student's t, within 2% from four degrees of freedom on.
    t = 1.96 + 3 / (len(values) - 1)
    return statistics.fmean(values), t * statistics.stdev(values) / len(values) ** 0.5


def block_medians(steps: list[int]) -> list[float]:
    """Neighbouring steps are alike, so errors come from blocks."""
    size = len(steps) // BLOCKS
    return [statistics.median(steps[i * size : (i + 1) * size]) for i in range(BLOCKS)]


def slowdown(blocks: list[float], bare: list[float]) -> str:
    (mean, error), (bare_mean, bare_error) = mean_and_error(blocks), mean_and_error(bare)
    return f"{mean / bare_mean - 1:+.2%} +-{(error**2 + bare_error**2) ** 0.5 / bare_mean:.2%}"


def rounds_of(program: Program, ends: list[int]) -> list[dict[str, float]]:
    changes = program.recording.processes[0].state_changes
    windows = [(a.time_ns, b.time_ns) for a, b in itertools.pairwise(changes) if a.state == "STATE_RECORDING"]
    # The schedule can also open one before these steps, or after them.
    windows = [(a, b) for a, b in windows if ends[0] < a - MARGIN_NS and b + MARGIN_NS < ends[-1]]
    edges = [0]
    for opened, closed in windows:
        edges += [bisect.bisect(ends, opened - MARGIN_NS) - 1, bisect.bisect(ends, closed + MARGIN_NS) + 1]
    parts = [durations(ends[a : b + 1]) for a, b in itertools.pairwise([*edges, len(ends)])]
    rounds = []
    for (opened, closed), before, on, after in zip(
        windows, parts[::2], parts[1::2], parts[2::2], strict=False
    ):
        off = before + after
        launches = [launch for launch in program.recording.launches if opened <= launch.time_ns < closed]
        timed = {id(run.launch) for run in program.recording.runs if run.timed}
        rounds.append(
            {
                "off_ns": statistics.median(off),
                "cost_ns": sum(on) - len(on) * statistics.fmean(off),
                "delay_ns": max(on) - statistics.median(off),
                "is_whole": bool(launches) and all(id(launch) in timed for launch in launches),
            }
        )
    return rounds


def measure(lab: Lab, program: Program, options: argparse.Namespace) -> dict[str, str]:
    def ask_for_windows() -> None:
        for _ in range(options.rounds):
            time.sleep(0.4)
            lab.tpagent("ctl", program.trace, "start")
        time.sleep(0.4)

    def idle() -> None:
        time.sleep(options.seconds)

    steps_during(program, "warm up", lambda: time.sleep(options.seconds / 2))
    bare = block_medians(durations(steps_during(program, "run", idle)))
    dormant = block_medians(durations(steps_during(program, "load", idle)))
    ends = steps_during(program, "run", ask_for_windows)
    rounds = rounds_of(program.finish(), ends)
    cost, error = mean_and_error([r["cost_ns"] / 1e9 for r in rounds])
    first, *later = [r["delay_ns"] / 1e6 for r in rounds]
    return {
        "work": program.name,
        "step": f"{statistics.fmean(bare) / 1e6:.3f} ms",
        "dormant": slowdown(dormant, bare),
        "detached": slowdown([r["off_ns"] for r in rounds], bare),
        "a window": f"{1000 * cost:.0f} +-{1000 * error:.0f} ms",
        "one a minute": f"{cost / INTERVAL_SECONDS:.3%} +-{error / INTERVAL_SECONDS:.3%}",
        "delay of a step": f"first {first:.0f} ms, then {statistics.median(later):.0f}",
        "longest later delay": f"{max(later):.0f} ms",
        "whole windows": f"{sum(r['is_whole'] for r in rounds)} of {len(rounds)}",
        "detaches": str(program.recording.last_totals().detaches),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=3, help="without the agent, and dormant")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return run_worker(options.worker)
    if missing_gpu() or options.rounds < 5:
        parser.error(missing_gpu() or "--rounds must be at least 5")
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        # A window that the schedule opens meanwhile counts as a round too.
        settings = {"TPAGENT_EVERY": f"{INTERVAL_SECONDS}s", "TPAGENT_START": "dormant"}
        programs = [
            lab.start_bare(w, [sys.executable, __file__, "--worker", w], **settings) for w in options.work
        ]
        for program in programs:
            program.read_line(timeout=300)
        for program in programs:
            print(
                "; ".join(f"{name}: {value}" for name, value in measure(lab, program, options).items()),
                flush=True,
            )
    return None


if __name__ == "__main__":
    main()
