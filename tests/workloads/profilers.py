"""profilers.py CASE: a program that profiles itself. Prints as JSON the kernel runs made and those it saw.

Frameworks are imported inside the cases, because the order of loading is what some of them are about.
"""

import ctypes
import json
import sys
import threading
import time
from pathlib import Path

from kernel_census import profiled_kernels

BATCH = 100
# The agent takes CUPTI back on its next tick.
RESUME_SECONDS = 0.7


def spin():
    import torch

    for _ in range(BATCH):
        torch.cuda._sleep(1)
    torch.cuda.synchronize()


def count_spins(profile):
    return sum("spin_kernel" in name for name, _ in profiled_kernels(profile))


def spin_after_pause():
    import torch

    time.sleep(RESUME_SECONDS)
    with torch.cuda.nvtx.range("resumed"):
        spin()


def torch_twice():
    import torch

    seen = []
    spin()
    for _ in range(2):
        with torch.profiler.profile() as profile:
            spin()
        seen.append(count_spins(profile))
        spin_after_pause()
    return {"made": 5 * BATCH, "seen": seen}


def torch_scheduled():
    import torch

    seen = []
    schedule = torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=3)
    with torch.profiler.profile(schedule=schedule, on_trace_ready=lambda p: seen.append(count_spins(p))) as p:
        for _ in range(12):
            # The profiler drops kernels that its clock puts outside the active steps.
            time.sleep(0.02)
            spin()
            time.sleep(0.02)
            p.step()
    spin_after_pause()
    return {"made": 13 * BATCH, "seen": seen}


def torch_beside_busy_threads():
    """Other threads are inside CUDA calls whenever CUPTI changes hands. Times must be right on both sides."""
    import torch

    def work():
        x = torch.zeros(8, device="cuda")
        with torch.cuda.stream(torch.cuda.Stream()):
            while not stop.is_set():
                x.add_(1).clone()
                torch.cuda.current_stream().synchronize()

    def long_spins():
        for _ in range(5):
            torch.cuda._sleep(2_000_000)
        torch.cuda.synchronize()

    stop = threading.Event()
    threads = [threading.Thread(target=work) for _ in range(3)]
    long_spins()
    for thread in threads:
        thread.start()
    durations = []
    for _ in range(4):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            time.sleep(0.01)
            long_spins()
            time.sleep(0.01)
        durations += [ns for name, ns in profiled_kernels(profile) if "spin_kernel" in name]
        long_spins()
    stop.set()
    for thread in threads:
        thread.join()
    return {"durations": durations}


def torch_loaded_late():
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    import torch

    with torch.profiler.profile() as profile:
        spin()
    seen = [count_spins(profile)]
    spin_after_pause()
    return {"made": 2 * BATCH, "seen": seen}


def proton(first):
    import torch  # noqa: F401 - loads its CUPTI, as in any real program, but does not start CUDA
    import triton.profiler

    def count(node):
        return node["metrics"].get("count", 0) + sum(map(count, node["children"]))

    if not first:
        spin()
    triton.profiler.start("proton", backend="cupti")
    spin()
    triton.profiler.finalize()
    spin_after_pause()
    return {
        "made": (2 if first else 3) * BATCH,
        "seen": [count(json.loads(Path("proton.hatchet").read_text())[0])],
    }


def jax_profiler(first):
    """JAX starts CUDA before its profiler, so the earliest that it can come is before the first kernel."""
    import jax
    import numpy

    step = jax.jit(jax.numpy.tanh)

    def run():
        x = numpy.zeros(1024, numpy.float32)
        for _ in range(BATCH):
            x = step(x)
        x.block_until_ready()

    if not first:
        run()
    with jax.profiler.trace("jax-profile"):
        run()
    time.sleep(RESUME_SECONDS)
    run()
    profile = jax.profiler.ProfileData.from_file(str(max(Path("jax-profile").rglob("*.xplane.pb"))))
    lines = [line for plane in profile.planes if "GPU" in plane.name for line in plane.lines]
    seen = sum("tanh" in event.name for line in lines if "Stream" in line.name for event in line.events)
    return {"made": (2 if first else 3) * BATCH, "seen": [seen]}


CASES = {
    "torch-twice": torch_twice,
    "torch-scheduled": torch_scheduled,
    "torch-beside-busy-threads": torch_beside_busy_threads,
    "torch-loaded-late": torch_loaded_late,
    "proton-first": lambda: proton(first=True),
    "proton-second": lambda: proton(first=False),
    "jax-first": lambda: jax_profiler(first=True),
    "jax-second": lambda: jax_profiler(first=False),
}
print(json.dumps(CASES[sys.argv[1]]()))
