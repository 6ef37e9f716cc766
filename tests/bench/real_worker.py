"""A benchmark's worker that runs a real framework: real_worker.py trainer|vllm

Prints its pid once it is warm. Then each line of standard input gets one turn, and its nanoseconds a step.
"""

import asyncio
import os
import sys
import time
from pathlib import Path

import transformers

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "workloads"))

WARM_TURNS = 4
TRAINER_TURN_STEPS, VLLM_TURN_STEPS = 3, 96


class Turns:
    def __init__(self) -> None:
        self.count = 0

    def end(self, step_ns: float) -> bool:
        """Returns whether another is wanted."""
        self.count += 1
        if self.count < WARM_TURNS:
            return True
        print(os.getpid() if self.count == WARM_TURNS else step_ns, flush=True)
        return bool(sys.stdin.readline())


class TakeTurns(transformers.TrainerCallback):
    """A turn's first step starts on an idle GPU, and is left out."""

    def __init__(self) -> None:
        self.turns = Turns()
        self.began = 0

    def on_step_end(self, args, state, control, **_) -> None:
        place = state.global_step % (TRAINER_TURN_STEPS + 1)
        if place == 1:
            self.began = time.perf_counter_ns()
        elif place == 0:
            step_ns = (time.perf_counter_ns() - self.began) / TRAINER_TURN_STEPS
            control.should_training_stop = not self.turns.end(step_ns)


def trainer() -> None:
    import real_trainer

    real_trainer.train(real_trainer.samples(8192), TakeTurns())


async def decode() -> None:
    """vLLM decodes a fixed batch."""
    import real_server

    async def request(token: int) -> float:
        """Returns the time of a token, without the first few, during which the batch fills."""
        outputs = real_server.generate(engine, [token] * 8, VLLM_TURN_STEPS)
        times = [(len(output.outputs[0].token_ids), time.perf_counter_ns()) async for output in outputs]
        (first, began), (last, ended) = times[len(times) // 8], times[-1]
        return (ended - began) / (last - first)

    with real_server.running_engine() as engine:
        turns, goes_on = Turns(), True
        while goes_on:
            step_ns, *_ = await asyncio.gather(*map(request, range(10, 10 + real_server.REQUESTS)))
            goes_on = turns.end(step_ns)


if __name__ == "__main__":
    {"trainer": trainer, "vllm": lambda: asyncio.run(decode())}[sys.argv[1]]()
