"""The benchmark's Python worker: python_worker.py TRACER WORK...

Prints its pid once its work is set up and warm. Then it answers each line of standard input:

    WORK            one short turn: nanoseconds a launch or step. For triton, also those of a call that does
                    everything but enter the driver
    WORK SECONDS    runs without a pause, setting the work up if need be: mean and median nanoseconds a step
"""

import functools
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "workloads"))
FAKE = "BENCH_FAKE" in os.environ
if FAKE:
    import fake_triton  # noqa: F401

import models  # noqa: E402
import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402

TURN_NS = 25_000_000
TRITON_BATCH = 100
PERIOD_SECONDS = 0.2
# Without a GPU nothing waits for one, and CPU time is steadier on a busy machine.
clock = time.thread_time_ns if FAKE else time.perf_counter_ns
synchronize = sys.modules["fake_cuda"].synchronize if FAKE else torch.cuda.synchronize
Step = Callable[[], object]


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@functools.cache
def tensors() -> list[torch.Tensor]:
    return [torch.zeros(4, 256, device="cpu" if FAKE else "cuda") for _ in range(3)]


def time_triton(blocks: int) -> float:
    x, y, out = tensors()
    start = clock()
    for _ in range(TRITON_BATCH):
        add[(blocks,)](x, y, out, 1024, BLOCK=1024)
    taken = clock() - start
    synchronize()
    return taken / TRITON_BATCH


def triton_turn() -> list[float]:
    """Triton skips the driver for an empty grid. Python's speed differs between processes by more than a
    tracer costs, and the difference between the two kinds of call is free of that."""
    time_triton(1)
    pairs, end = [], clock() + TURN_NS
    while not pairs or clock() < end:
        pairs.append((time_triton(1), time_triton(0)))
    return [statistics.fmean(column) for column in zip(*pairs, strict=True)]


def periodic() -> Step:
    """Three phases in a period that equals the agent's own tick, the worst case for sampling in time."""
    x = torch.zeros(1 << 25, device="cuda")
    phases = [x.sin_, x.sin_, x.abs_, x.abs_, x.abs_, x.neg_]
    # A kernel's first launch loads it, which would take tens of milliseconds out of its phase.
    for operation in phases:
        operation()

    def step() -> None:
        operation = phases[int(time.monotonic() % PERIOD_SECONDS / PERIOD_SECONDS * len(phases))]
        for _ in range(10):
            operation()

    return step


@functools.cache
def step_of(work: str) -> Step:
    step = periodic() if work == "periodic" else getattr(models, work.replace("-", "_"))()
    step()
    synchronize()
    return step


def time_steps(work: str, nanoseconds: float) -> list[int]:
    step = step_of(work)
    step()
    synchronize()
    times = [clock()]
    while times[-1] - times[0] < nanoseconds:
        step()
        synchronize()
        times.append(clock())
    return [end - start for start, end in zip(times, times[1:], strict=False)]


def answer(work: str, seconds: str = "") -> list[float]:
    if work == "triton":
        return triton_turn()
    times = time_steps(work, float(seconds) * 1e9 if seconds else TURN_NS)
    return [statistics.fmean(times), statistics.median(times)]


def start_hooks(tracer: str) -> None:
    """These tracers must see the compilation and the capture."""
    if tracer == "tritonparse":
        import tritonparse.structured_logging

        tritonparse.structured_logging.init(os.environ["TPAGENT_DIR"], enable_trace_launch=True)
    elif tracer == "proton":
        import triton.profiler

        synchronize()
        triton.profiler.start(os.environ["TPAGENT_DIR"], context="python")


def start_torch_profiler(stacks: bool) -> torch.profiler.profile:
    """It stays on for all turns, since stopping takes far longer than a turn. So it needs a larger buffer."""
    settings = Path(f"kineto-{os.getpid()}.conf")
    settings.write_text("ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB=2000\n")
    os.environ["KINETO_CONFIG"] = str(settings.resolve())
    kinds = torch.profiler.ProfilerActivity
    profile = torch.profiler.profile(
        activities=[kinds.CUDA, kinds.CPU] if stacks else [kinds.CUDA],
        with_stack=stacks,
        record_shapes=stacks,
    )
    profile.start()
    return profile


def main(tracer: str, *works: str) -> None:
    start_hooks(tracer)
    for work in works:
        answer(work)
    profile = start_torch_profiler("stacks" in tracer) if tracer.startswith("torch") else None
    print(os.getpid(), flush=True)
    for line in sys.stdin:
        print(*answer(*line.split()), flush=True)
    if profile or tracer == "proton":
        # Their results are not needed, and take long to build.
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
