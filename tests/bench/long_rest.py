"""The trace's growth and the agent's memory in a long job under TPAGENT_EVERY=1m. It needs no GPU.

A marked loop of varying sizes stalls every few seconds. It first spends the agent's burst of marks, so the
rates are those of the long run. Its windows are tiny: always_on.py gives the size of real ones.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

BURST_STEPS = 70_000
SECONDS_BETWEEN_STALLS = 5
PARTS = 4


def stall(depth: int) -> None:
    return stall(depth - 1) if depth else time.sleep(0.1)


def run_worker(seconds: float, step_seconds: float) -> None:
    import fake_cuda

    import tpagent

    kernel, dice = fake_cuda.kernel("k"), random.Random(0)

    def run(until: float) -> None:
        while time.monotonic() < until:
            with tpagent.step(dice.choice(["decode", "mixed"]), tokens=dice.randrange(1, 64)):
                fake_cuda.launch(kernel)
                time.sleep(step_seconds * dice.uniform(0.8, 1.2))
                if dice.random() < step_seconds / SECONDS_BETWEEN_STALLS:
                    stall(dice.randrange(100))

    run(time.monotonic() + 5)
    for _ in range(BURST_STEPS):
        with tpagent.step("decode"):
            pass
    run(time.monotonic() + 15)
    folder, before = Path(os.environ["TPAGENT_DIR"]), 0
    for part in range(PARTS + 1):
        run(time.monotonic() + (seconds / PARTS if part else 0))
        size = sum(path.stat().st_size for path in folder.glob("*.tpt"))
        kilobytes = re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]
        rate = f"{(size - before) * PARTS / seconds * 86_400 / 1e6:.1f} MB a day" if part else "-"
        print(
            f"after {part * seconds / PARTS:.0f} s: {size / 1e6:.2f} MB, {rate}; {kilobytes} kB in memory",
            flush=True,
        )
        before = size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--step-ms", type=float, default=1.5)
    parser.add_argument("--keep", type=Path, help="a folder for the trace")
    parser.add_argument("--preload", help="a library for the job alone, such as a simulated clock")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return run_worker(options.seconds, options.step_ms / 1000)
    from support import ROOT, fake

    settings = {"TPAGENT_EVERY": "1m", "PYTHONPATH": ROOT / "python", "LD_PRELOAD": options.preload}
    with tempfile.TemporaryDirectory() as folder:
        environment = fake.python_environment(options.keep or Path(folder), settings)
        subprocess.run([sys.executable, __file__, "--worker", *sys.argv[1:]], env=environment, check=True)
    return None


if __name__ == "__main__":
    main()
