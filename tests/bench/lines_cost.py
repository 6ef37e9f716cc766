"""What the lines collector adds to a GPU-bound step, and to the process's memory, on a GPU.

A step's median time within a window is compared with that after it, in one process. The time that closing
took is spread over the shortest pause between windows.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.gpu import WORKLOADS, Lab, anonymous_mb, missing_gpu

SECONDS = 6
PAUSE_SECONDS = 30


def run_worker() -> None:
    sys.path.insert(0, str(WORKLOADS))
    import models
    import torch

    step, ends, megabytes = models.gpu_bound(), [], []
    step()
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        step()
        torch.cuda.synchronize()
        ends.append(time.monotonic_ns())
        megabytes.append(anonymous_mb("self"))
    print(json.dumps({"ends": ends, "megabytes": megabytes}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    if parser.parse_args().worker:
        return run_worker()
    if missing_gpu():
        parser.error(missing_gpu())
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        program = lab.record([sys.executable, __file__, "--worker"], TPAGENT_COLLECT="all,lines")
        seen, closed = (
            json.loads(program.output),
            max(window.end_ns for window in program.recording.line_windows),
        )
    steps = list(itertools.pairwise(seen["ends"]))
    within = [end - start for start, end in steps if end < closed]
    after = [end - start for start, end in steps if end >= closed]
    usual = statistics.median(after)
    inside = [mb for mb, end in zip(seen["megabytes"], seen["ends"], strict=True) if end < closed]
    closing = (after[0] - usual) / 1e9
    print(f"a step: {usual / 1e6:.2f} ms, and {statistics.median(within) / usual - 1:+.2%} within a window")
    print(f"closing: {1000 * closing:.0f} ms, {closing / PAUSE_SECONDS:.2%} of a pause")
    print(f"memory: {max(inside):.0f} MB within a window, {seen['megabytes'][-1]:.0f} MB after it")
    return None


if __name__ == "__main__":
    main()
