"""The worker of always_on.py, which times steps of one size: stepping_worker.py WORK

Once warm, it prints "ready" and the pid of the process that uses the GPU. Then a line of input starts the
steps, and the next gets the start and end of each, on the monotonic clock. "load" loads the agent first.
"""

import asyncio
import ctypes
import itertools
import json
import os
import select
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import AGENT
from support.gpu import WORKLOADS

sys.path.insert(0, str(WORKLOADS))

WARM_STEPS = 10
# Enough that few steps fill or drain the batch, and few enough that attention hardly grows.
VLLM_TOKENS = 480


def await_start() -> bool:
    """Returns False at the end of the input."""
    request = os.read(0, 64)
    if request.startswith(b"load"):
        ctypes.CDLL(str(AGENT)).InitializeInjection()
    if request:
        print("running", flush=True)
    return bool(request)


def must_stop() -> bool:
    return bool(select.select([0], [], [], 0)[0])


def answer(steps: Iterable[Sequence[int]]) -> None:
    os.read(0, 64)
    print(json.dumps(list(steps)), flush=True)


def loop(work: str) -> None:
    import models
    import torch

    step = getattr(models, work.replace("-", "_"))()
    for _ in range(WARM_STEPS):
        step()
    torch.cuda.synchronize()
    print("ready", os.getpid(), flush=True)
    while await_start():
        ends: list[int] = []
        while len(ends) % 4 or not must_stop():
            step()
            torch.cuda.synchronize()
            ends.append(time.monotonic_ns())
        answer(itertools.pairwise(ends))


def trainer() -> None:
    import real_trainer
    import transformers

    ends: list[int] = []

    class Timing(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_) -> None:
            ends.append(time.monotonic_ns())
            if state.global_step == WARM_STEPS:
                print("ready", os.getpid(), flush=True)
            elif state.global_step > WARM_STEPS and must_stop():
                answer(itertools.pairwise(ends))
            else:
                return
            ends.clear()
            control.should_training_stop = not await_start()

    # One long epoch, since each starts a loader.
    real_trainer.train(real_trainer.samples(256) * 2048, Timing())


class Core:
    """Lives in the process of vLLM's engine core."""

    def __init__(self, full_batch: int) -> None:
        self.full_batch = full_batch
        # 0 for a batch of another size.
        self.starts_ns: list[int] = []

    def before_batch(self, requests: int, tokens: int) -> None:
        self.starts_ns.append(time.monotonic_ns() if requests == tokens == self.full_batch else 0)

    def take_steps(self) -> list[tuple[int, int]]:
        starts_ns, self.starts_ns = self.starts_ns, []
        return [step for step in itertools.pairwise(starts_ns) if all(step)]


async def vllm() -> None:
    import real_server

    async def decode() -> None:
        prompts = [[10 + number] * 8 for number in range(real_server.REQUESTS)]
        await asyncio.gather(*(real_server.complete(engine, prompt, VLLM_TOKENS) for prompt in prompts))

    with real_server.running_engine() as engine:
        await decode()
        await real_server.ask_core(engine, Core.take_steps)
        print("ready", await real_server.ask_core(engine, os.getpid), flush=True)
        while await_start():
            while not must_stop():
                await decode()
            answer(await real_server.ask_core(engine, Core.take_steps))


def extend_vllm() -> None:
    import real_server

    core = Core(real_server.REQUESTS)
    real_server.extend_core(core.before_batch, core.take_steps, os.getpid)


if __name__ != "__main__":
    if sys.argv[1] == "vllm":
        extend_vllm()
elif sys.argv[1] == "vllm":
    asyncio.run(vllm())
elif sys.argv[1] == "trainer":
    trainer()
else:
    loop(sys.argv[1])
