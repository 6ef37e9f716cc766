"""What the ops collector adds to a launch-bound training step, on a GPU.

Sampled steps are compared with their neighbours in the same process, and that cost is spread over the steps
between two samples. For the other steps, processes with and without the collector take turns.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.gpu import Lab, Program
from support.recording import frames, parse_frame

TURN_STEPS = 25
# From here on, one step in PERIOD is sampled.
FIRST_SAMPLE, PERIOD = 254, 131


def work() -> None:
    from workloads.operators import make_step

    step = make_step()
    print(flush=True)
    for _ in sys.stdin:
        times = []
        for _ in range(TURN_STEPS):
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        print(json.dumps(times), flush=True)


def count_samples(program: Program) -> int:
    segments = program.recording.segments()
    changes = [
        c for segment in segments for frame in frames(segment) for c in parse_frame(frame).operator_changes
    ]
    return len({change.time_ns for change in changes if change.on})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=4, help="of each kind")
    parser.add_argument("--steps", type=int, default=1500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        command = [sys.executable, __file__, "--work"]
        kinds = ["all", "all,-ops"] * options.processes
        programs = [lab.start(f"worker{i}", command, TPAGENT_COLLECT=kind) for i, kind in enumerate(kinds)]
        times: list[list[float]] = [[] for _ in programs]
        for program in programs:
            program.read_line()
        for _ in range(options.steps // TURN_STEPS):
            for program, own in zip(programs, times, strict=True):
                own += json.loads(program.ask())
        samples = range(FIRST_SAMPLE, len(times[0]) - 5, PERIOD)
        if count_samples(programs[0].finish()) < len(samples):
            sys.exit("the collector did not sample the expected steps")
    extra = statistics.median(
        own[step] / statistics.median(own[step - 5 : step + 6]) - 1 for own in times[::2] for step in samples
    )
    on, off = ([1e6 * statistics.median(own) for own in times[first::2]] for first in (0, 1))
    error = (statistics.variance(on) / len(on) + statistics.variance(off) / len(off)) ** 0.5
    base = statistics.mean(off)
    print(f"A step takes {base:.0f} us without the collector.")
    print(f"A sampled step takes {extra:+.1%}, which is {extra / PERIOD:+.2%} of all steps.")
    print(f"Other steps take {statistics.mean(on) / base - 1:+.2%}, with an error of {error / base:.2%}.")


if __name__ == "__main__":
    work() if sys.argv[1:] == ["--work"] else main()
