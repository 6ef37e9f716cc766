"""Measures what one 8-GPU node writes, on synthetic data: the real agent on the fake CUDA libraries.

PYTHONPATH=tests python tests/bench/scale_sizes.py
"""

import json
import random
import subprocess
import tempfile
from pathlib import Path

from support import TPAGENT, fake

RANKS, KERNELS, SECONDS = 8, 500, 30


def script(rank):
    """A training loop. Each step runs every kernel once, for a time that varies by a few percent."""
    noise = random.Random(rank)
    steps = [
        f"launch kernel_{kernel:03}_{'x' * 60} ns={round((2000 + 60 * kernel) * noise.gauss(1, 0.03))}"
        for _ in range(40)
        for kernel in range(KERNELS)
    ]
    return "\n".join([f"during {SECONDS * 1000}", *steps, "sync", "end"])


def tpagent(*arguments):
    return subprocess.run([TPAGENT, *arguments], check=True, capture_output=True, text=True).stdout


def measure(folder, budget):
    trace, summary, metrics = folder / "trace", folder / "node.tps", folder / "node.prom"
    ranks = []
    for rank in range(RANKS):
        (folder / str(rank)).write_text(script(rank))
        variables = {"RANK": rank, "TPAGENT_RUN": 1, "TPAGENT_JOB": 1, "TPAGENT_BUDGET": budget}
        ranks.append(
            subprocess.Popen([fake.PROGRAM, folder / str(rank)], env=fake.environment(trace, variables))
        )
    assert [rank.wait() for rank in ranks] == [0] * RANKS
    tpagent("summarize", trace, "-o", summary)
    tpagent("metrics", trace, "-o", metrics)
    report = json.loads(tpagent("report", summary, "--json"))
    files = [path for path in trace.rglob("*") if path.is_file()]
    size = sum(path.stat().st_size for path in files)
    print(f"Budget {budget or 'none'}: {report['executions']} runs, coverage {report['coverage']:.3f}")
    print(f"  trace    {size} bytes in {len(files)} files: {size / report['executions']:.1f} bytes a run")
    print(f"           {size / RANKS / SECONDS:.0f} bytes a second for each GPU")
    print(f"  summary  {summary.stat().st_size} bytes")
    print(f"  metrics  {sum(not line.startswith('#') for line in metrics.read_text().splitlines())} series")


if __name__ == "__main__":
    print(f"Synthetic data: {RANKS} ranks of {KERNELS} kernels, for {SECONDS} s.")
    for budget in (None, "0.5%"):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), budget)
