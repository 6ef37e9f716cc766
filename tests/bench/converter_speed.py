"""Times `report` and `export --all` on a synthetic training loop. Needs no GPU.

Speeds are per second of CPU time, user and system, so that other work on the machine matters little.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import TPAGENT
from support.traces import write_large

# A child's peak memory starts at the size of its parent, so a small interpreter starts the command.
MEASURE = """
import os, sys, time
start = time.monotonic()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)
print(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss * 1024, file=sys.stderr)
sys.exit(status != 0)
"""


def measure(*arguments):
    """Returns the command's output, and its CPU seconds, wall seconds and peak bytes."""
    result = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, TPAGENT, *arguments], capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout, [float(figure) for figure in result.stderr.splitlines()[-1].split()]


def medians(rounds):
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def time_report(folder, runs, rounds):
    total_ns = write_large(folder, runs).total_ns
    figures = []
    for _ in range(rounds):
        output, usage = measure("report", folder, "--json")
        report = json.loads(output)
        if (report["executions"], sum(kernel["total_ns"] for kernel in report["kernels"])) != (
            runs,
            total_ns,
        ):
            sys.exit("the report does not add up to the trace")
        figures.append(usage)
    shutil.rmtree(folder)
    cpu, wall, peak = medians(figures)
    return {
        "runs": runs,
        "million_runs_per_cpu_s": runs / cpu / 1e6,
        "cores_used": cpu / wall,
        "peak_mb": peak / 1e6,
    }


def time_export(folder, runs, rounds):
    write_large(folder / "trace", runs)
    figures = []
    for _ in range(rounds):
        _, usage = measure("export", folder / "trace", "--all", "-o", folder / "logs")
        (log,) = (folder / "logs").glob("*.ndjson")
        with log.open("rb") as lines:
            if sum(line.startswith(b'{"event_type":"launch"') for line in lines) != runs:
                sys.exit("the export lacks launches")
        figures.append([*usage, log.stat().st_size / 1e6])
        log.unlink()
    cpu, wall, peak, size = medians(figures)
    return {
        "runs": runs,
        "mb": size,
        "mb_per_cpu_s": size / cpu,
        "mb_per_wall_s": size / wall,
        "peak_mb": peak / 1e6,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report-runs", type=int, default=100_000_000)
    parser.add_argument("--export-runs", type=int, default=400_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tenth = time_report(Path(scratch) / "report", options.report_runs // 10, options.rounds)
        results = {
            "report, a tenth": tenth,
            "report": time_report(Path(scratch) / "report", options.report_runs, options.rounds),
            "export --all": time_export(Path(scratch) / "export", options.export_runs, options.rounds),
        }
    cores = len(os.sched_getaffinity(0))
    if options.json:
        print(json.dumps({"data": "synthetic", "cores": cores, "rounds": options.rounds} | results, indent=2))
        return
    print(f"Synthetic data, {cores} cores, medians of {options.rounds}")
    for command, figures in results.items():
        print(f"{command:16}", *(f"{name}={round(value, 1)}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
