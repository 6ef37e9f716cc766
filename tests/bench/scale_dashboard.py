"""Times the dashboard of a synthetic year: building the page, opening it, and opening its heaviest views."""

import argparse
import random
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.browser import VIEWPORT, chromium, painted
from support.command import tpagent
from support.nights import Kernel, add_night

OPEN_TARGET_SECONDS = 2
VIEWS = {
    "workload": "#/workload?w=train",
    "kernel": "#/kernel?w=train&k=layer0",
    "flame graph": "#/flame?w=train",
}


def write_year(history: Path, nights: int, count: int) -> None:
    """Each kernel varies by 1% between nights. Every week one of the ten largest changes num_warps."""
    chance = random.Random(1)
    warps = [4] * count
    for night in range(nights):
        if night % 7 == 6:
            warps[chance.randrange(min(10, count))] ^= 12
        durations = [
            2e6 / (i + 1) * (1.3 if warps[i] == 8 else 1) * chance.gauss(1, 0.01) for i in range(count)
        ]
        add_night(
            history, night, [Kernel(f"layer{i}", durations[i], 3, i + 1, warps[i]) for i in range(count)]
        )


def time_views(path: Path, rounds: int) -> dict[str, list[tuple[float, float]]]:
    """Seconds until each view is painted: by the clock, and of CPU in the page's process."""
    seconds: dict[str, list[tuple[float, float]]] = {name: [] for name in ("open", *VIEWS)}
    with chromium() as browser:
        for _ in range(rounds):
            page = browser.new_page(viewport=VIEWPORT, offline=True)
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            cpu_before = 0.0
            for name, address in {"open": "#/", **VIEWS}.items():
                start = time.perf_counter()
                page.goto(path.as_uri() + address)
                painted(page)
                wall = time.perf_counter() - start
                metrics = session.send("Performance.getMetrics")["metrics"]
                (cpu,) = (metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
                seconds[name].append((wall, cpu - cpu_before))
                cpu_before = cpu
                if not page.evaluate("document.querySelectorAll('main .card').length"):
                    sys.exit(f"{address} drew nothing")
            page.close()
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--kernels", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--history", type=Path, help="keep the summaries here, and reuse them if they exist")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        history, path = options.history or Path(scratch) / "history", Path(scratch) / "dashboard.html"
        if not history.exists():
            write_year(history, options.nights, options.kernels)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        tpagent("dashboard", history, "-o", path)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(f"Synthetic history: {len(list(history.glob('*.tps')))} nights of {options.kernels} kernels")
        print(f"{'build':12} {cpu:.2f} s of CPU, {path.stat().st_size / 1e6:.1f} MB of HTML")
        seconds = time_views(path, options.rounds)
    for name, samples in seconds.items():
        wall, page_cpu = zip(*samples, strict=True)
        spread = f"{min(wall):.2f} to {max(wall):.2f}"
        print(f"{name:12} {median(wall):.2f} s until painted ({spread}), {median(page_cpu):.2f} s of CPU")
    met = median(wall for wall, _ in seconds["open"]) <= OPEN_TARGET_SECONDS
    print(f"Target of {OPEN_TARGET_SECONDS} s to open: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
