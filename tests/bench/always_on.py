"""What TPAGENT_EVERY=1m costs, on a GPU.

One process runs each kind of work: through windows that `tpagent ctl` asks for, then undisturbed, and then
through many short pauses. A loop first runs with no agent and with a dormant one. Intervals are 95%.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from bench import stretches
from bench.stretches import Round, Steps, Stretch
from bench.workers import thread_cpu_ns
from support.gpu import Lab, Program, ProgramError, missing_gpu

LOOPS = ["eager", "decode", "large-decode", "gpu-bound", "llama", "resnet"]
REAL_WORK = ["trainer", "vllm"]
WORKER = Path(__file__).with_name("stepping_worker.py")
INTERVAL_SECONDS = 60
# A request takes half a second, and the agent looks for one five times a second.
PAUSE_SECONDS = 0.3
# Around a window, the time in which the agent prepares it or writes it.
WRITING_MARGIN_NS = 500_000_000


class Reading(NamedTuple):
    time_ns: int
    # Without blobs, which are stored once.
    trace_bytes: int
    cpu_ns: Counter[str]


class Run:
    """Takes one work through the benchmark."""

    def __init__(self, lab: Lab, work: str) -> None:
        self.lab = lab
        # A loop loads the agent when it is told to.
        start, mode = (lab.start_bare, "dormant") if work in LOOPS else (lab.start, None)
        command = [sys.executable, WORKER, work]
        self.program: Program = start(work, command, TPAGENT_EVERY=f"{INTERVAL_SECONDS}s", TPAGENT_START=mode)

    def wait_until_ready(self) -> None:
        # Frameworks print too.
        while not (line := self.program.read_line(timeout=400)).startswith("ready "):
            pass
        self.pid = int(line.split()[1])

    def read(self) -> Reading:
        cpu_ns: Counter[str] = Counter()
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if (name := (thread / "comm").read_text().strip()).startswith("tpagent-"):
                    cpu_ns[name] += thread_cpu_ns(thread)
        size = sum(path.stat().st_size for path in self.program.trace.glob(f"*.{self.pid}.*.tpt"))
        return Reading(time.monotonic_ns(), size, cpu_ns)

    def steps_during(self, wait: Callable[[], None], request: str = "run") -> Steps:
        self.program.ask(request)
        wait()
        return json.loads(self.program.ask("stop"))

    def steps_for(self, seconds: float, request: str = "run") -> Steps:
        return self.steps_during(lambda: time.sleep(seconds), request)

    def through_windows(self, rounds: int) -> tuple[Steps, list[Reading]]:
        """With a reading after each."""
        readings = []

        def ask() -> None:
            time.sleep(0.4)
            for _ in range(rounds):
                self.lab.tpagent("ctl", self.program.trace, "start")
                time.sleep(0.4)
                readings.append(self.read())

        return self.steps_during(ask), readings

    def undisturbed(self, seconds: int) -> list[Reading]:
        """Reads every second, so that a window of the schedule spoils only a few."""
        readings = []

        def watch() -> None:
            for _ in range(seconds + 1):
                time.sleep(1)
                readings.append(self.read())

        self.steps_during(watch)
        return readings

    def through_pauses(self, seconds: float) -> Steps:
        """A pause that ends by itself opens no window, so nearly every step counts."""

        def ask() -> None:
            for _ in range(round(seconds / (2 * PAUSE_SECONDS))):
                next_round = time.monotonic() + 2 * PAUSE_SECONDS
                self.lab.tpagent("ctl", self.program.trace, "stop", "--for", f"{PAUSE_SECONDS}s")
                time.sleep(max(0, next_round - time.monotonic()))

        return self.steps_during(ask)


def describe_windows(program: Program, rounds: list[Round]) -> dict[str, str]:
    timed = {id(run.launch) for run in program.recording.runs if run.timed}

    def is_whole(window: Stretch) -> bool:
        launches = [x for x in program.recording.launches if window.start_ns <= x.time_ns < window.end_ns]
        return bool(launches) and all(id(launch) in timed for launch in launches)

    cost = stretches.mean([r.cost_ns / 1e6 for r in rounds])
    first, *later = [r.delay_ns / 1e6 for r in rounds]
    return {
        "a window": f"{cost.value:.0f} +-{cost.error:.0f} ms",
        "delay of a step": f"first {first:.0f} ms, then {statistics.median(later):.0f}",
        "longest later delay": f"{max(later):.0f} ms",
        "whole windows": f"{sum(is_whole(r.window) for r in rounds)} of {len(rounds)}",
    }


def describe_time(rounds: list[Round], excess: list[float]) -> dict[str, str]:
    windows = stretches.mean([r.cost_ns / 1e9 / INTERVAL_SECONDS for r in rounds])
    between, trimmed = stretches.mean(excess), stretches.trimmed_mean(excess)
    return {
        "one window a minute": str(windows),
        f"between windows, against {len(excess)} pauses": f"{between} (trimmed {trimmed})",
        "in all": f"{between.plus(windows)} (trimmed {trimmed.plus(windows)})",
    }


def describe_use(windows: list[Stretch], calm: list[Reading], busy: list[Reading]) -> dict[str, str]:
    """busy begins after the first window, which alone describes the kernels and stacks.

    The bytes are those of a job's first minutes, which have every mark. long_rest.py has the long run.
    """
    pairs = [
        (a, b)
        for a, b in itertools.pairwise(calm)
        if not stretches.touches(windows, a.time_ns, b.time_ns, WRITING_MARGIN_NS)
    ]
    if not pairs:
        return {"CPU and trace": "unknown, as windows kept opening"}
    seconds = sum(b.time_ns - a.time_ns for a, b in pairs) / 1e9
    cpu_ns = sum((b.cpu_ns - a.cpu_ns for a, b in pairs), Counter())
    threads = ", ".join(f"{name} {cpu_ns[name] / 1e9 / seconds:.2%}" for name in sorted(calm[-1].cpu_ns))
    rate = sum(b.trace_bytes - a.trace_bytes for a, b in pairs) / seconds
    first, last = busy[0], busy[-1]
    count = sum(first.time_ns < window.start_ns < last.time_ns for window in windows)
    window = (last.trace_bytes - first.trace_bytes - rate * (last.time_ns - first.time_ns) / 1e9) / count
    return {
        f"CPU in {seconds:.0f} s between windows": f"{cpu_ns.total() / 1e9 / seconds:.2%} ({threads})",
        "trace": f"{window:.0f} bytes a window, {rate:.0f} a second between them",
    }


def measure(run: Run, options: argparse.Namespace) -> dict[str, str]:
    is_loop = run.program.name in LOOPS
    # Where the agent is there from the start, this also ends its start-up window.
    run.steps_for(options.seconds / 2 if is_loop else 3)
    if is_loop:
        bare = stretches.block_medians(run.steps_for(options.seconds))
        dormant = stretches.block_medians(run.steps_for(options.seconds, "load"))
    window_steps, busy = run.through_windows(options.rounds)
    calm = run.undisturbed(options.calm_seconds)
    pause_steps = run.through_pauses(options.paired_seconds)

    (process,) = (p for p in run.program.finish().recording.processes if p.header.pid == run.pid)
    states = stretches.stretches_of(process.state_changes)
    windows = stretches.windows_of(states)
    # A window that the schedule opens meanwhile counts as a round too.
    rounds = stretches.window_rounds(windows, window_steps)
    figures = {"step": f"{statistics.median(stretches.durations(pause_steps)) / 1e6:.3f} ms"}
    if is_loop:
        figures = {
            "step": f"{statistics.fmean(bare) / 1e6:.3f} ms",
            "dormant": str(stretches.slowdown(dormant, bare)),
            "detached": str(stretches.slowdown([r.off_ns for r in rounds], bare)),
        }
    return {
        **figures,
        **describe_windows(run.program, rounds),
        "detaches": str(process.totals.detaches),
        **describe_time(rounds, stretches.excess_over_pauses(states, pause_steps)),
        **describe_use(windows, calm, busy),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=LOOPS + REAL_WORK, default=LOOPS)
    parser.add_argument("--rounds", type=int, default=10, help="of windows")
    parser.add_argument("--seconds", type=float, default=3, help="without the agent, and dormant")
    parser.add_argument("--calm-seconds", type=int, default=18, help="for the CPU time and the bytes")
    parser.add_argument("--paired-seconds", type=float, default=60, help="paused and not, in turn")
    parser.add_argument("--keep", type=Path, help="a new folder for the traces and logs")
    options = parser.parse_args()
    if missing_gpu() or options.rounds < 5 or options.paired_seconds < 5:
        parser.error(missing_gpu() or "--rounds and --paired-seconds must be at least 5")
    failed = []
    with tempfile.TemporaryDirectory() as scratch, Lab((options.keep or Path(scratch)).resolve()) as lab:
        lab.folder.mkdir(parents=True, exist_ok=True)
        runs = [Run(lab, work) for work in options.work]

        def show(run: Run) -> None:
            figures = [f"{name}: {value}" for name, value in measure(run, options).items()]
            print(run.program.name, *figures, *run.program.messages, sep="\n  ", flush=True)

        # One that fails is left out with its reason, and the others go on.
        for stage, run in itertools.product([Run.wait_until_ready, show], runs):
            try:
                if run not in failed:
                    stage(run)
            except (ProgramError, statistics.StatisticsError) as error:
                print(f"not counted: {run.program.name}: {error}", flush=True)
                run.program.kill()
                failed.append(run)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
