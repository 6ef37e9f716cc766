"""Whether a recorded step, less the ledger's tpagent entry, takes as long as a step with no agent.

Several processes of each kind stay alive and take turns, since a host's speed changes within seconds.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from bench.workers import Bench, Worker, finish

REAL_WORK = ["trainer", "vllm"]
LOOPS = ["eager", "decode", "gpu-bound", "llama"]
TRACERS = ["none", "tpagent"]
TURN_SECONDS = 0.1


def start(bench: Bench, tracer: str, work: str) -> Worker:
    if work in REAL_WORK:
        return Worker(bench, tracer, [sys.executable, Path(__file__).with_name("real_worker.py"), work])
    return bench.python_worker(tracer, [work])


def take_turns(workers: list[Worker], work: str, rounds: int) -> None:
    for worker in workers:
        worker.pin()
    for _ in range(rounds):
        for worker in random.sample(workers, len(workers)):
            # A loop's last figure is its median step, which leaves out those that were sampled for operators.
            worker.samples.setdefault(work, []).extend(worker.ask(f"{work} {TURN_SECONDS}")[-1:])


def own_entry_ms(worker: Worker, since_ns: int) -> float:
    """Before the turns, the workers share the GPU, and waiting for it hides the agent's cost."""
    recording = worker.program.recording
    seconds = (since_ns - recording.last_totals().first_run_ns) / 1e9
    return float(recording.report("--from", f"{seconds:.3f}")["steps"]["tpagent_ns"]) / 1e6


def describe(workers: list[Worker], work: str, since_ns: int) -> str:
    steps: dict[str, list[float]] = {tracer: [] for tracer in TRACERS}
    own = []
    for worker in (worker for worker in workers if not worker.fault):
        steps[worker.tracer].append(statistics.median(worker.samples[work]) / 1e6)
        if worker.tracer == "tpagent":
            own.append(own_entry_ms(worker, since_ns))
    if not all(steps.values()):
        return f"| {work} | failed |"
    plain, recorded, entry = map(statistics.fmean, (steps["none"], steps["tpagent"], own))
    spans = [f"{statistics.fmean(ms):.3f} ({min(ms):.3f} to {max(ms):.3f})" for ms in steps.values()]
    return f"| {work} | {' | '.join(spans)} | {entry:.3f} | {(recorded - entry) / plain - 1:+.1%} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=REAL_WORK + LOOPS, default=REAL_WORK + LOOPS)
    parser.add_argument("--processes", type=int, default=3, help="of each work, with the agent and without")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--keep", type=Path, help="a folder for the traces")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        bench = Bench(folder, fake=False)
        workers = {
            work: [start(bench, tracer, work) for tracer in TRACERS * options.processes]
            for work in options.work
        }
        everyone = [worker.wait_until_ready() for own in workers.values() for worker in own]
        since_ns = time.monotonic_ns()
        for work, own in workers.items():
            take_turns(own, work, options.rounds)
        print(*finish(everyone), sep="\n")
        print("| Work | No agent, ms | Recorded | The tpagent entry | Recorded less that, against no agent |")
        for work, own in workers.items():
            print(describe(own, work, since_ns))
    return any(worker.fault for worker in everyone)


if __name__ == "__main__":
    sys.exit(main())
