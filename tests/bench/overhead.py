"""What each tracer costs a program, on a GPU or, with --fake, on the fake CUDA libraries.

Several processes for each tracer start together and stay alive. They take short turns, one at a time, in an
order that changes every round. A figure is the median over processes of each one's median over rounds.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from bench.workers import BUDGET, C_WORK, IN_PYTHON, INJECTED, PYTHON_WORK, TRACERS, Bench, Worker, finish
from support.gpu import anonymous_mb, missing_gpu, nsight_systems

Row = dict[str, Any]
SUSTAINED_WORK = ["decode", "eager", "gpu-bound", "periodic"]
WORK = [*C_WORK, *PYTHON_WORK, "writer", "sampler", "start-up", "budget"]
# Each process of these takes many gigabytes of the GPU.
USUAL_WORK = [work for work in WORK if work not in ("llama", "resnet", "large-decode")]
FAKE_WORK = [*C_WORK, "triton", "writer", "sampler", "start-up"]
PACE = 200_000
SAMPLER_SECONDS = 5
# Long enough that its start moves no share by much, and a whole number of the periodic work's periods.
FULL_RECORDING_SECONDS = 8
TITLES = {
    "time": "Microseconds a launch or step. spread is the interquartile range of the rounds, error the\n"
    "standard error over processes. triton-driver is a Triton launch less the same call with an empty grid.",
    "background": f"Percent of a core in threads that do not launch, scaled to {PACE:,} launches a second.",
    "sampler": "Percent of a core in the agent's threads, while a Python program launches without a pause.",
    "start_up": "Milliseconds from main to the end of the first kernels.",
    "memory": "Anonymous resident MB after the rounds.",
    "budget": f"TPAGENT_BUDGET={BUDGET}, running without a pause. slowdown compares two processes;\n"
    "in_process compares each one's mean step with its median step, which misses a constant cost.\n"
    "Bytes are those of a full recording.",
}


class Results:
    def __init__(self) -> None:
        self.tables: dict[str, list[Row]] = defaultdict(list)
        self.remarks: list[str] = []

    def add(self, table: str, rows: list[Row]) -> None:
        """Prints at once, so that a run which is cut short still shows what it had."""
        if not rows:
            return
        self.tables[table] += rows
        columns = list(dict.fromkeys(key for row in rows for key in row))
        cells = [columns, *([cell(row.get(column)) for column in columns] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        print(f"\n{TITLES[table]}")
        for line in cells:
            print("  ".join(text.rjust(width) for text, width in zip(line, widths, strict=True)), flush=True)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 100 else f"{value:.1f}"
    return "-" if value is None else str(value)


def by_tracer(workers: list[Worker]) -> dict[str, list[Worker]]:
    groups = {tracer: [w for w in workers if w.tracer == tracer and not w.fault] for tracer in TRACERS}
    return {tracer: group for tracer, group in groups.items() if group}


def add_comparisons(rows: list[Row]) -> list[Row]:
    medians = {row["tracer"]: row["median"] for row in rows}
    for row in rows:
        for base in ("none", "floor"):
            if base in medians:
                row[f"over_{base}"] = row["median"] - medians[base]
                row[f"x_{base}"] = row["median"] / medians[base] if medians[base] > 0 else None
    return rows


def time_rows(work: str, workers: list[Worker]) -> list[Row]:
    rows = []
    for tracer, group in by_tracer(workers).items():
        if series := [
            [ns / 1000 for ns in worker.samples[work]] for worker in group if work in worker.samples
        ]:
            medians = [statistics.median(samples) for samples in series]
            low, _, high = statistics.quantiles([sample for samples in series for sample in samples])
            # That of a median is 1.25 times that of a mean.
            error = 1.25 * statistics.stdev(medians) / len(medians) ** 0.5 if medians[1:] else None
            row = {
                "work": work,
                "tracer": tracer,
                "processes": len(series),
                "median": statistics.median(medians),
            }
            rows.append(row | {"spread": high - low, "error": error})
    return add_comparisons(rows)


def take_turns(workers: list[Worker], works: list[str], rounds: int) -> None:
    for worker in workers:
        worker.wait_until_ready()
    for worker in workers:
        # Threads that start later would share the core of the thread that made them.
        for work in set(works) & {"c-threads"}:
            worker.ask(work)
        worker.pin()
    order, shuffler = list(workers), random.Random(0)
    for work in works:
        for _ in range(rounds):
            shuffler.shuffle(order)
            for worker in order:
                if not (times := worker.ask(work)):
                    continue
                worker.samples.setdefault(work, []).append(times[0])
                # The other tracers also work when the grid is empty.
                if work == "triton" and worker.tracer in INJECTED:
                    worker.samples.setdefault("triton-driver", []).append(times[0] - times[1])


def memory_rows(kind: str, workers: list[Worker]) -> list[Row]:
    return add_comparisons(
        [
            {
                "worker": kind,
                "tracer": tracer,
                "median": statistics.median(anonymous_mb(w.pid) for w in group),
            }
            for tracer, group in by_tracer(workers).items()
        ]
    )


def background_row(worker: Worker) -> Row:
    before = worker.background_cpu_ns()
    (launches,) = worker.ask("paced") or [PACE]
    # The last records are flushed and written.
    time.sleep(0.5)
    used = worker.background_cpu_ns() - before
    percent = {name: ns / launches * PACE / 1e7 for name, ns in used.items()}
    named = {name: share for name, share in percent.items() if name.startswith(("tpagent-", "floor-"))}
    return {"tracer": worker.tracer, "all": float(sum(percent.values())), **named}


def start_up_rows(bench: Bench, tracers: list[str], results: Results) -> list[Row]:
    workers = []
    for tracer in tracers * 5:
        workers.append(bench.c_worker(tracer).wait_until_ready())
    results.remarks += finish(workers)
    rows = []
    for tracer, group in by_tracer(workers).items():
        times = [worker.start_ns[0] / 1e6 for worker in group]
        rows.append(
            {"tracer": tracer, "median": statistics.median(times), "least": min(times), "most": max(times)}
        )
    return add_comparisons(rows)


def measure_c(bench: Bench, options: argparse.Namespace, results: Results) -> None:
    works = [work for work in C_WORK if work in options.work]
    tracers = [tracer for tracer in options.tracers if tracer not in IN_PYTHON]
    main_tracers = [tracer for tracer in tracers if tracer in ("floor", "tpagent")]
    workers = [
        bench.c_worker(tracer) for _ in range(options.c_processes if works else 1) for tracer in tracers
    ]
    take_turns(workers, works, options.rounds)
    results.add("memory", memory_rows("C", workers))
    paced = [group[0] for tracer, group in by_tracer(workers).items() if tracer in main_tracers]
    background = [(worker, background_row(worker)) for worker in paced if "writer" in options.work]
    # While other processes hold the GPU, a new one does not pay for waking it.
    if "start-up" in options.work:
        results.add("start_up", start_up_rows(bench, main_tracers, results))
    results.remarks += finish(workers)
    results.add("background", [row for worker, row in background if not worker.fault])
    results.add("time", [row for work in works for row in time_rows(work, workers)])


def measure_python(bench: Bench, options: argparse.Namespace, results: Results) -> None:
    works = [work for work in PYTHON_WORK if work in options.work]
    # The peers cost so much more that one process tells them apart.
    copies = {tracer: options.python_processes if tracer in INJECTED else 1 for tracer in options.tracers}
    workers = [bench.python_worker(tracer, works) for tracer, count in copies.items() for _ in range(count)]
    take_turns(workers, works, options.rounds)
    results.add("memory", memory_rows("Python", workers))
    results.remarks += finish(workers)
    results.add("time", [row for work in ["triton-driver", *works] for row in time_rows(work, workers)])


def measure_sampler(bench: Bench, options: argparse.Namespace, results: Results) -> None:
    work = "triton" if options.fake else "eager"
    worker = bench.python_worker("tpagent", [work]).wait_until_ready()
    before, start_ns = worker.background_cpu_ns(), time.monotonic_ns()
    while time.monotonic_ns() - start_ns < SAMPLER_SECONDS * 1e9 and worker.ask(work):
        pass
    used, wall_ns = worker.background_cpu_ns() - before, time.monotonic_ns() - start_ns
    results.remarks += finish([worker])
    percent = {name: 100 * ns / wall_ns for name, ns in used.items() if name.startswith("tpagent-")}
    results.add("sampler", [] if worker.fault else [{"work": work, **percent}])


def shares(report: Row) -> dict[str, float]:
    """Of GPU time in percent, largest first. Under a budget, the estimate."""
    return {kernel["name"]: 100 * kernel.get("estimate", kernel)["share"] for kernel in report["kernels"]}


def budget_row(work: str, workers: list[Worker], seconds: float, results: Results) -> Row:
    """Each process starts CUDA only for its turn and ends after it: the budget counts idle time too."""
    steps = []
    # The untraced process runs as long, since a GPU's speed can drift under load.
    for worker, duration in zip(workers, [seconds, FULL_RECORDING_SECONDS, seconds], strict=True):
        worker.ask(f"{work} 0.01")
        worker.pin()
        steps.append(worker.ask(f"{work} {duration}"))
        if worker.tracer != "none":
            results.remarks += finish([worker])
    results.remarks += finish(workers[:1])
    if any(worker.fault for worker in workers):
        return {"work": work}
    (bare_mean, bare_median), _, (mean, median) = steps
    recording = workers[1].program.recording
    full, sampled = recording.report(), workers[2].program.recording.report()
    estimated = shares(sampled)
    top_ten = dict(list(shares(full).items())[:10])
    errors = [abs(share - estimated.get(name, 0)) for name, share in top_ten.items()]
    ranges = [k["estimate"]["share_range"] for k in sampled["kernels"] if k["name"] in top_ten]
    return {
        "work": work,
        "slowdown_%": 100 * (mean / bare_mean - 1),
        "in_process_%": 100 * (mean / median - bare_mean / bare_median),
        "coverage_%": 100.0 * sampled["coverage"],
        "windows": workers[2].program.recording.last_totals().windows,
        "runs": sampled["executions"],
        "worst_top_ten_points": max(errors),
        "widest_stated_error": max(100 * (high - low) / 2 for low, high in ranges),
        "bytes_a_run": sum(path.stat().st_size for path in recording.segments()) / full["executions"],
    }


def measure_budget(bench: Bench, options: argparse.Namespace, results: Results) -> None:
    tracers = ["none", "tpagent", "tpagent-budget"]
    trios = {work: [bench.python_worker(tracer, []) for tracer in tracers] for work in options.budget_work}
    for trio in trios.values():
        for worker in trio:
            worker.wait_until_ready()
    results.add(
        "budget", [budget_row(work, trio, options.budget_seconds, results) for work, trio in trios.items()]
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fake", action="store_true", help="use the fake libraries, and time by CPU time")
    parser.add_argument("--tracers", nargs="+", choices=TRACERS, help="default: all that can run")
    parser.add_argument("--work", nargs="+", choices=WORK, help="default: all but the large models")
    # With fewer, a process's first steps, whose operators are often sampled, would move the median.
    parser.add_argument("--rounds", type=int, default=24)
    parser.add_argument("--c-processes", type=int, help="for each tracer (default: 6, or 3 with --fake)")
    parser.add_argument("--python-processes", type=int, help="for each tracer (default: 3, or 1 with --fake)")
    parser.add_argument("--budget-work", nargs="+", choices=SUSTAINED_WORK, default=SUSTAINED_WORK)
    parser.add_argument("--budget-seconds", type=float, default=5, help="for each kind of work")
    parser.add_argument("--json", type=Path, default=Path("overhead.json"), help="where the results go")
    parser.add_argument("--keep", type=Path, help="a new folder in which the traces and logs stay")
    options = parser.parse_args()
    possible = [*INJECTED, "tritonparse"] if options.fake else TRACERS[: None if nsight_systems() else -1]
    options.tracers = options.tracers or possible
    options.work = options.work or (FAKE_WORK if options.fake else USUAL_WORK)
    options.c_processes = options.c_processes or (3 if options.fake else 6)
    options.python_processes = options.python_processes or (1 if options.fake else 3)
    if unfit := set(options.tracers) - set(possible) | set(options.work) - set(
        FAKE_WORK if options.fake else WORK
    ):
        parser.error(f"cannot run here: {', '.join(sorted(unfit))}")
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    if not options.fake and missing_gpu():
        parser.error(f"{missing_gpu()}: try --fake")
    return options


def describe_machine(fake: bool) -> str:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    gpu = "fake CUDA libraries" if fake else subprocess.check_output(query, text=True, timeout=60).strip()
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), os.uname().machine
    )
    return f"{gpu}; {os.cpu_count()} cores of {cpu}"


def main() -> int:
    options = parse_options()
    results, machine = Results(), describe_machine(options.fake)
    print(machine)
    parts = [
        (measure_c, [*C_WORK, "writer", "start-up"]),
        (measure_python, PYTHON_WORK),
        (measure_sampler, ["sampler"]),
        (measure_budget, ["budget"]),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch, "bench")).resolve()
        folder.mkdir(parents=True)
        with Bench(folder, options.fake) as bench:
            for measure, works in parts:
                if set(works) & set(options.work):
                    start, known = time.monotonic(), len(results.remarks)
                    measure(bench, options, results)
                    print(
                        *dict.fromkeys(results.remarks[known:]),
                        f"({time.monotonic() - start:.0f} s)",
                        sep="\n",
                    )
                    summary = {"machine": machine, "rounds": options.rounds, "remarks": results.remarks}
                    options.json.write_text(json.dumps(summary | results.tables, indent=1) + "\n")
    return any(remark.startswith("not counted") for remark in results.remarks)


if __name__ == "__main__":
    sys.exit(main())
