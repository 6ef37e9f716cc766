"""Times `report` on a synthetic training loop, and on runs that each have their own NVTX text and shape.

python tests/bench/scale_report.py [--runs 100000000] [--distinct 1000000]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.analysis import measured
from support.traces import Trace, tensor, write_large

FRAME_RUNS = 10_000
SEGMENT_RUNS = 100_000
# Letters, because a summary folds the numbers in NVTX texts together.
LETTERS = str.maketrans("0123456789", "abcdefghij")


def write_distinct(folder, runs):
    with Trace(folder).process() as process:
        kernel = process.triton_kernel("attention", parameters=["q", "length"])
        for run in range(1, runs + 1):
            process.launch(
                kernel, 5000, args=[tensor([run, 64]), run], nvtx=f"request {run}".translate(LETTERS)
            )
            if run % SEGMENT_RUNS == 0:
                process.rotate()
            elif run % FRAME_RUNS == 0:
                process.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000_000)
    parser.add_argument("--distinct", type=int, default=1_000_000)
    options = parser.parse_args()
    for name, write, runs in (
        ("loop", write_large, options.runs),
        ("distinct", write_distinct, options.distinct),
    ):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), runs)
            cost = measured("report", folder)
            rate = {"million_runs_per_cpu_second": round(runs / 1e6 / cost["cpu_s"], 2)}
            print(json.dumps({"data": f"synthetic {name}", "runs": runs} | cost | rate), flush=True)


if __name__ == "__main__":
    main()
