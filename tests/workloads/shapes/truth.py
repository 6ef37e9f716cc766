"""The programs' own account of their steps. It launches nothing, and is in no launch's stack."""

import json
import random
import statistics
import sys
import threading
import time


def wait_for_turn():
    """Programs import side by side, and use the GPU in turn. The line names the file for the truth."""
    print("ready", flush=True)
    return sys.stdin.readline().strip() or "truth.json"


def arrivals(count, mean_gap):
    """Yields numbers at random times, as a server's clients would."""
    gaps = random.Random(1)
    for number in range(count):
        time.sleep(gaps.expovariate(1 / mean_gap))
        yield number


class Clock:
    """Times steps whose results reach the host. A step begins where its thread's last one ended."""

    def __init__(self, path):
        self.path = path
        self.steps = []
        self.thread = threading.local()

    def now(self):
        return time.perf_counter_ns()

    def ns(self, moment):
        return moment

    def begin(self):
        """Work has arrived. The time since the last step was without work."""
        self.thread.start = self.now()

    def end(self, kind):
        start, self.thread.start = self.thread.start, self.now()
        self.steps.append((start, self.thread.start, kind))

    def write(self):
        steps = sorted((self.ns(start), self.ns(end), kind) for start, end, kind in self.steps)
        times, no_work, busy_until = {}, 0, steps[0][0]
        for start, end, kind in steps:
            times.setdefault(kind, []).append(end - start)
            no_work += max(0, start - busy_until)
            busy_until = max(busy_until, end)
        kinds = {
            kind: {
                "count": len(each),
                "p50_ns": round(statistics.median(each)),
                "mean_ns": round(statistics.mean(each)),
                "each_ns": each,
            }
            for kind, each in times.items()
        }
        with open(self.path, "w") as file:
            print(json.dumps({"kinds": kinds, "no_work_ns": no_work}), file=file)
        print("done", flush=True)


class GpuClock(Clock):
    """Times steps where the host runs ahead of the GPU."""

    def now(self):
        event = sys.modules["torch"].cuda.Event(enable_timing=True)
        event.record()
        return event

    def ns(self, moment):
        moment.synchronize()
        return round(self.steps[0][0].elapsed_time(moment) * 1e6)
