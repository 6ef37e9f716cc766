"""What the programs with planted mistakes share. Each takes the names of its changes as arguments."""

import itertools
import statistics
import sys
import time

CHANGES = set(sys.argv[1:])


def time_steps(steps):
    """Waits for a line of input, so that programs start together but use the GPU in turn.

    steps yields whenever a step's result has reached the host. Prints the median step in milliseconds.
    """
    print("ready", flush=True)
    sys.stdin.readline()
    ends = [time.perf_counter() for _ in steps]
    print(f"{1000 * statistics.median(b - a for a, b in itertools.pairwise(ends)):.3f}", flush=True)
    sys.stdin.readline()
