"""What one Python sample costs the thread that it reads, from full recordings of a launch-bound program.

Samples come at random times, so the thread launches as often just after one as at any other time, but for the
time that it loses. That resolves microseconds on a host whose steps vary by milliseconds.
"""

import argparse
import bisect
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from bench import stretches
from support.recording import Recording

# Several times as long as a sample takes.
SPAN_NS = 400_000
WARM_UP_MARKS = 4


def launches_around_samples(trace: Path) -> list[tuple[int, float]]:
    """For each sample of the main thread: its launches just after it, and in as long a time nearby."""
    recording = Recording(trace)
    main = recording.processes[0].header.pid
    times = sorted(launch.time_ns for launch in recording.launches if launch.site.thread == main)
    first, last = recording.step_marks[WARM_UP_MARKS].start_ns, recording.step_marks[-1].start_ns

    def count(start_ns: int) -> int:
        return bisect.bisect(times, start_ns + SPAN_NS) - bisect.bisect(times, start_ns)

    samples = [s.time_ns for s in recording.samples if s.thread == main and first < s.time_ns < last]
    return [(count(t), (count(t - 2 * SPAN_NS) + count(t + 2 * SPAN_NS)) / 2) for t in samples]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", type=Path, help="each of one process, with step marks")
    pairs = [pair for trace in parser.parse_args().traces for pair in launches_around_samples(trace)]
    us_a_launch = SPAN_NS / 1000 / statistics.fmean(usual for _, usual in pairs)
    lost = stretches.mean([(usual - after) * us_a_launch for after, usual in pairs])
    print(f"{len(pairs)} samples cost their thread {lost.value:.1f} +-{lost.error:.1f} us each (95%)")


if __name__ == "__main__":
    main()
