"""server.py TRUTH [SEED]: vLLM serves random traffic, and its engine's core has planted stalls."""

import asyncio
import random
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import planting
import real_server

SEED = int(sys.argv[2]) if len(sys.argv) > 2 else 1
CALM_STEPS = 1000
REQUESTS_A_SECOND = 40
BURST_SECONDS, IDLE_SECONDS = (1, 3), (0.2, 0.6)
LARGE_SHARE, LARGE_PROMPT = 0.05, (600, 900)


class Core:
    """Lives in the engine core's process."""

    def __init__(self) -> None:
        self.planter: planting.Planter | None = None
        self.starts_ns: list[int] = []
        self.tokens: list[int] = []

    def prepare_stalls(self) -> None:
        self.planter = planting.Planter(SEED, CALM_STEPS)

    def before_batch(self, requests: int, tokens: int) -> None:
        # A batch lasts until the next one is launched. After an empty one, a stall would be in no step.
        if tokens and self.tokens and self.tokens[-1] and self.planter:
            self.planter.step()
        self.starts_ns.append(time.time_ns())
        self.tokens.append(tokens)

    def all_have_stalled(self) -> bool:
        return self.planter.is_done()

    def tell_truth(self) -> dict[str, object]:
        # The host runs one batch ahead, so it waits for a large one in the step after it.
        batches = zip(self.tokens, self.starts_ns, self.starts_ns[2:], strict=False)
        large = [
            {"start_ns": start_ns, "end_ns": end_ns, "tokens": tokens}
            for tokens, start_ns, end_ns in batches
            if tokens >= LARGE_PROMPT[0]
        ]
        return {"stalls": self.planter.stalls(), "large_batches": large}


async def serve_burst(engine: real_server.AsyncLLM, rng: random.Random) -> None:
    requests, end = [], time.monotonic() + rng.uniform(*BURST_SECONDS)
    while time.monotonic() < end:
        length = rng.randint(*LARGE_PROMPT) if rng.random() < LARGE_SHARE else rng.randint(4, 120)
        prompt = rng.choices(range(10, 30000), k=length)
        requests.append(asyncio.create_task(real_server.complete(engine, prompt, rng.randint(8, 96))))
        await asyncio.sleep(rng.expovariate(REQUESTS_A_SECOND))
    await asyncio.gather(*requests)


async def main() -> None:
    rng = random.Random(SEED)
    with real_server.running_engine() as engine:
        await real_server.ask_core(engine, Core.prepare_stalls)
        # Triton specialises on some sizes, and would compile amid the traffic.
        for count, length in (1, 1), (1, 16), (1, 700), (3, 40), (18, 21):
            prompts = [[count + length + i] * length for i in range(count)]
            await asyncio.gather(*(real_server.complete(engine, p, 4 + i) for i, p in enumerate(prompts)))
        while not await real_server.ask_core(engine, Core.all_have_stalled):
            await asyncio.sleep(rng.uniform(*IDLE_SECONDS))
            await serve_burst(engine, rng)
        planting.write_truth(sys.argv[1], await real_server.ask_core(engine, Core.tell_truth))


if __name__ == "__main__":
    asyncio.run(main())
else:
    core = Core()
    real_server.extend_core(core.before_batch, core.prepare_stalls, core.all_have_stalled, core.tell_truth)
