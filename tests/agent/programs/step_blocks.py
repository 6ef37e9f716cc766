"""step_blocks.py CASE: marks steps with tpagent.step()."""

import asyncio
import contextlib
import sys

if sys.argv[1] != "late":
    import tpagent

    with tpagent.step("before CUDA"):
        pass

import fake_cuda

import tpagent

kernel = fake_cuda.kernel("k")


def train():
    for index in range(12):
        with tpagent.step(kind="train", samples=8, tokens=100 + index):
            fake_cuda.launch(kernel)
            with tpagent.step("nested"):
                fake_cuda.launch(kernel)
    with contextlib.suppress(KeyError), tpagent.step("evaluate"):
        fake_cuda.launch(kernel)
        raise KeyError
    reused = tpagent.step()
    for _ in range(2):
        with reused as value, reused:
            assert value is None


async def request(tokens):
    with tpagent.step("request", tokens=tokens):
        await asyncio.sleep(0.01)
        fake_cuda.launch(kernel)


async def serve():
    await asyncio.gather(*map(request, (1, 2, 3)))


class Tensor:
    def __index__(self):
        raise SystemExit("a tensor was read")


def misuse():
    for kind, size in ("é" * 100, -1), (7, Tensor()), ("\ud800", 1.5), ("a\nb", 1 << 80):
        with tpagent.step(kind, size, size):
            fake_cuda.launch(kernel)


{"early": train, "late": train, "tasks": lambda: asyncio.run(serve()), "misuse": misuse}[sys.argv[1]]()
fake_cuda.synchronize()
