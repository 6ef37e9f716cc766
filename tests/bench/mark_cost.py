"""What a mark adds to a step, on a GPU or on the fake libraries. Exits with 1 if one takes 2 us.

Each kind of step is timed before CUDA starts, when nothing is marked, and after. The fastest round counts.
"""

import ctypes
import dataclasses
import json
import sys
import tempfile
import time
import timeit
import types
from collections.abc import Callable
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "python")]

import tpagent  # noqa: E402

LIMIT_NS = 2000
ROUNDS, CALLS = 40, 1000
REQUESTS = 512
EMPTY_KERNEL = b".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry empty()\n{\nret;\n}\n"


@dataclasses.dataclass
class KnownRequests:
    num_output_tokens: list[int]


@dataclasses.dataclass
class Batch:
    num_scheduled_tokens: dict[str, int]
    total_num_scheduled_tokens: int
    scheduled_new_reqs: list[object]
    scheduled_cached_reqs: KnownRequests
    scheduled_spec_decode_tokens: dict[str, list[int]]


@dataclasses.dataclass
class Padding:
    num_tokens: int


class GPUModelRunner:
    def prepare_inputs(self, scheduler_output: Batch, batch_desc: Padding) -> None:
        pass


class Worker:
    runner, padding = GPUModelRunner(), Padding(1024)

    def execute_model(self, scheduler_output: Batch) -> None:
        self.runner.prepare_inputs(scheduler_output, self.padding)


def train_step() -> None:
    pass


def block() -> None:
    with tpagent.step(kind="train", samples=32, tokens=4096):
        pass


def fastest_ns(step: Callable[[], None]) -> float:
    # The writer empties the thread's records between rounds.
    return min(timeit.repeat(step, lambda: time.sleep(0.01), repeat=ROUNDS, number=CALLS)) / CALLS * 1e9


def launch_kernel() -> None:
    """A process that only starts CUDA leaves no trace."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, module, kernel = (ctypes.c_void_p() for _ in range(3))
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    cuda.cuModuleLoadData(ctypes.byref(module), EMPTY_KERNEL)
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"empty")
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    cuda.cuCtxSynchronize()


def work() -> None:
    for name, cls in ("gpu_worker", Worker), ("gpu.model_runner", GPUModelRunner):
        module = sys.modules[f"vllm.v1.worker.{name}"] = types.ModuleType(name)
        setattr(module, cls.__name__, cls)
    sizes = {str(request): 1 for request in range(REQUESTS)} | {"0": 100}
    batch = Batch(sizes, sum(sizes.values()), [], KnownRequests(list(range(REQUESTS))), {})
    worker = Worker()
    # The best mark comes last, so that each is the one that counts steps while it is timed.
    steps = {
        f"A vLLM batch of {REQUESTS} requests, with its padding": lambda: worker.execute_model(batch),
        "tpagent.step()": block,
        "TPAGENT_STEP's function": lambda: train_step(),
    }
    bare = {name: fastest_ns(step) for name, step in steps.items()}
    launch_kernel()
    print(json.dumps({name: [bare[name], fastest_ns(step)] for name, step in steps.items()}))


def main() -> None:
    from support import fake
    from support.gpu import Lab, missing_gpu, wheel_cupti

    libraries = {"LD_LIBRARY_PATH": fake.FOLDER} if missing_gpu() else {"TPAGENT_CUPTI": wheel_cupti()}
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        python = sys.argv[1] if sys.argv[1:] else sys.executable
        job = lab.record(
            [python, Path(__file__).resolve(), "--work"], TPAGENT_STEP="__main__:train_step", **libraries
        )
        times = json.loads(job.output)
        if len(job.recording.step_marks) != len(times) * ROUNDS * CALLS:
            sys.exit("not every step was marked")
    for name, (bare, marked) in times.items():
        print(f"{name}: {marked - bare:.0f} ns more, and {marked:.0f} ns in all")
    sys.exit(any(marked - bare >= LIMIT_NS for bare, marked in times.values()))


if __name__ == "__main__":
    work() if sys.argv[1:] == ["--work"] else main()
