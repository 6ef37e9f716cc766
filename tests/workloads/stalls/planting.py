"""Plants stalls of five kinds in a program, and keeps the truth about them. Times are on the wall clock."""

import gc
import inspect
import json
import queue
import random
import threading
import time
from collections.abc import Callable
from pathlib import Path

import torch

OF_EACH_KIND = 4
# Inside 50 to 150 ms, since most kinds only aim at their length.
SHORTEST, LONGEST = 0.06, 0.135
# The length of all collections, as they share one heap.
COLLECTION_SECONDS = 0.085
# From the end of one stall to the next.
GAP_SECONDS = 0.3, 1.0
# The agent's start-up window must be over, and it must have seen some ordinary steps since.
CALM_SECONDS = 4


def wait_for_storage(seconds: float) -> None:
    time.sleep(seconds)


def compute_checksum(seconds: float) -> None:
    checksum, deadline = 0, time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for number in range(1000):
            checksum = (checksum * 131 + number) % 1_000_003


def collect_garbage() -> None:
    gc.collect()


def hold_gil(count: int) -> None:
    # One call into C, which never offers the GIL to others.
    sum(range(count))


def await_extra_kernel(cycles: int) -> None:
    torch.cuda._sleep(cycles)
    torch.cuda.synchronize()


KINDS = {
    "sleep": wait_for_storage,
    "python": compute_checksum,
    "garbage": collect_garbage,
    "gil": hold_gil,
    "gpu": await_extra_kernel,
}


def least_seconds(function: Callable[..., None], *arguments: int) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def grow_heap() -> list[list[int]]:
    # With the frameworks' own objects, a collection would take too long.
    gc.freeze()
    heap: list[list[int]] = []
    wanted = 500_000
    while wanted > 1.1 * len(heap):
        gc.disable()
        heap += ([] for _ in range(wanted - len(heap)))
        gc.enable()
        wanted = round(len(heap) * COLLECTION_SECONDS / least_seconds(collect_garbage))
    del heap[wanted:]
    return heap


def place_of(function: Callable[..., None]) -> dict[str, object]:
    source, first = inspect.getsourcelines(function)
    body = list(range(first + 1, first + len(source)))
    return {"function": function.__name__, "file": Path(__file__).name, "lines": body}


class Planter:
    """Make it before the first step: it takes a second or two to learn the machine's speeds."""

    def __init__(self, seed: int, calm_steps: int) -> None:
        self.random = random.Random(seed)
        self.waiting = self.random.sample([*KINDS] * OF_EACH_KIND, len(KINDS) * OF_EACH_KIND)
        self.calm_steps = calm_steps
        self.due: float | None = None
        self.planted: list[dict[str, object]] = []
        self.units_a_second = {
            kind: units / least_seconds(KINDS[kind], units)
            for kind, units in [("gil", 3_000_000), ("gpu", 50_000_000)]
        }
        self.heap = grow_heap()
        self.for_other_thread: queue.SimpleQueue[float] = queue.SimpleQueue()
        threading.Thread(target=self.run_other_thread, name="statistics", daemon=True).start()

    def run_other_thread(self) -> None:
        while True:
            self.stall("gil", self.for_other_thread.get())

    def stall(self, kind: str, seconds: float) -> None:
        amount = round(seconds * self.units_a_second[kind]) if kind in self.units_a_second else seconds
        arguments = [] if kind == "garbage" else [amount]
        start_ns = time.time_ns()
        KINDS[kind](*arguments)
        self.planted.append({"kind": kind, "start_ns": start_ns, "end_ns": time.time_ns()})

    def step(self) -> None:
        """Call it in each step that may stall."""
        now = time.monotonic()
        self.calm_steps -= 1
        if self.due is None:
            self.due = now + CALM_SECONDS
        if self.calm_steps >= 0 or now < self.due or not self.waiting:
            return
        kind, seconds = self.waiting.pop(), self.random.uniform(SHORTEST, LONGEST)
        self.due = now + seconds + self.random.uniform(*GAP_SECONDS)
        if kind == "gil":
            self.for_other_thread.put(seconds)
        else:
            self.stall(kind, seconds)

    def is_done(self) -> bool:
        """Ordinary steps follow the last stall too."""
        return not self.waiting and time.monotonic() > self.due + 0.5

    def stalls(self) -> list[dict[str, object]]:
        return [stall | place_of(KINDS[stall["kind"]]) for stall in self.planted]


def write_truth(path: str, truth: dict[str, object]) -> None:
    Path(path).write_text(json.dumps(truth) + "\n")
