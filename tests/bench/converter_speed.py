"""Times `report`, `export --all` and the refusal of oversized input, on synthetic traces. Needs no GPU.

Speeds per second of CPU time, user and system, depend little on other work on the machine.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.analysis import measured, report
from support.large_traces import write_large
from support.oversized import BEYOND_LIMITS, write_beyond
from support.traces import Trace, tensor

FRAME_RUNS = 10_000
SEGMENT_RUNS = 100_000
# Letters, because a summary folds the numbers in NVTX texts together.
LETTERS = str.maketrans("0123456789", "abcdefghij")


def write_distinct(folder, runs):
    """The worst case for a report's tables: each run has an NVTX text and a shape of its own."""
    with Trace(folder).process() as process:
        kernel = process.triton_kernel("attention", parameters=["q", "length"])
        for run in range(1, runs + 1):
            text = f"request {run}".translate(LETTERS)
            process.launch(kernel, 5000, args=[tensor([run, 64]), run], nvtx=text)
            if run % SEGMENT_RUNS == 0:
                process.rotate()
            elif run % FRAME_RUNS == 0:
                process.flush()
    process.total_ns = 5000 * runs
    return process


def medians(costs):
    return {key: statistics.median(cost[key] for cost in costs) for key in costs[0]}


def time_report(folder, write, runs, rounds):
    total_ns = write(folder, runs).total_ns
    result = report(folder)
    if (result["executions"], result["total_ns"]) != (runs, total_ns):
        sys.exit("the report does not add up to the trace")
    cores = os.sched_getaffinity(0)
    # Two threads may share a core, so the speed of one core is taken with the others left alone.
    os.sched_setaffinity(0, {min(cores)})
    alone = medians([measured("report", folder) for _ in range(rounds)])
    os.sched_setaffinity(0, cores)
    cost = medians([measured("report", folder) for _ in range(rounds)])
    shutil.rmtree(folder)
    return {
        "runs": runs,
        "million_runs_per_cpu_s_on_one_core": runs / alone["cpu_s"] / 1e6,
        "million_runs_per_wall_s_on_all": runs / cost["wall_s"] / 1e6,
    } | cost


def time_export(folder, runs, rounds):
    write_large(folder / "trace", runs)
    costs = []
    for _ in range(rounds):
        cost = measured("export", folder / "trace", "--all", "-o", folder / "logs")
        (log,) = (folder / "logs").glob("*.ndjson")
        with log.open("rb") as lines:
            if sum(line.startswith(b'{"event_type":"launch"') for line in lines) != runs:
                sys.exit("the export lacks launches")
        costs.append(cost | {"mb": log.stat().st_size / 1e6})
        log.unlink()
    cost = medians(costs)
    speeds = {"mb_per_cpu_s": cost["mb"] / cost["cpu_s"], "mb_per_wall_s": cost["mb"] / cost["wall_s"]}
    return {"runs": runs} | speeds | cost


def time_refusals(folder):
    """The highest costs among the limits, under a cap of 1 GB on the address space."""
    costs = []
    for number, limit in enumerate(BEYOND_LIMITS):
        write_beyond(Trace(folder / str(number)), limit)
        costs.append(measured("report", folder / str(number), limits={resource.RLIMIT_AS: 10**9}))
    return {"limits": len(costs)} | {key: max(cost[key] for cost in costs) for key in costs[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report-runs", type=int, default=100_000_000)
    parser.add_argument("--distinct-runs", type=int, default=300_000)
    parser.add_argument("--export-runs", type=int, default=400_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    rounds = options.rounds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "trace"
        results = {
            "report, a tenth": time_report(folder, write_large, options.report_runs // 10, rounds),
            "report": time_report(folder, write_large, options.report_runs, rounds),
            "report, distinct": time_report(folder, write_distinct, options.distinct_runs, rounds),
            "export --all": time_export(folder, options.export_runs, rounds),
            "slowest refusal": time_refusals(folder),
        }
    cores = len(os.sched_getaffinity(0))
    if options.json:
        print(json.dumps({"data": "synthetic", "cores": cores, "rounds": rounds} | results, indent=2))
        return
    print(f"Synthetic data, {cores} cores, medians of {rounds}")
    for command, figures in results.items():
        print(f"{command:16}", *(f"{name}={round(value, 2)}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
