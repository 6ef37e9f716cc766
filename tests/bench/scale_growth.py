"""Times report, summarize and diff on synthetic traces, and with ten times the kernels, steps or ranks."""

import argparse
import json
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.command import tpagent
from support.jobs import write_job
from support.large_traces import write_large

MOST_GROWTH = 15


def write_kernels(folder, count):
    write_large(folder, 20 * count, kernels=count, frame_runs=count)


def write_steps(folder, count):
    write_large(folder, 20 * count, kernels=20)


def write_ranks(folder, count):
    write_job(folder, count, steps=20, late={count // 2: 30})


SIZES = {"kernel names": (write_kernels, 2_000), "steps": (write_steps, 20_000), "ranks": (write_ranks, 200)}


def cpu_s(rounds, *arguments):
    """The least of several rounds, which other work on the machine disturbs least."""
    times = []
    for _ in range(rounds):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        tpagent(*arguments, timeout=None)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def time_commands(write, count, rounds):
    with tempfile.TemporaryDirectory() as name:
        trace, summary = Path(name, "trace"), Path(name, "run.tps")
        write(trace, count)
        return {
            "report": cpu_s(rounds, "report", trace),
            "summarize": cpu_s(rounds, "summarize", trace, "-o", summary),
            "diff": cpu_s(rounds, "diff", summary, trace),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    worst = 0
    for what, (write, count) in SIZES.items():
        small, large = (time_commands(write, size, rounds) for size in (count, 10 * count))
        growth = {command: round(large[command] / small[command], 1) for command in small}
        seconds = {command: round(time, 2) for command, time in large.items()}
        print(
            json.dumps({"data": "synthetic", what: 10 * count, "cpu_s": seconds, "times a tenth's": growth})
        )
        worst = max(worst, *growth.values())
    if worst > MOST_GROWTH:
        sys.exit(f"ten times the input took {worst} times the time")


if __name__ == "__main__":
    main()
