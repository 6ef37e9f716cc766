"""Leaves an event loop idle in several ways. Prints when each of them began."""

import asyncio
import json
import time

import fake_cuda

# Long enough for several samples where the sampler is slow, as under a sanitizer on a busy machine.
SECONDS = 0.8
kernel = fake_cuda.kernel("k")
starts = {}


def begin(case):
    starts[case] = time.monotonic_ns()


async def fetch():
    await asyncio.sleep(SECONDS)


async def batches():
    await fetch()
    yield


async def launch():
    fake_cuda.launch(kernel)


async def block():
    time.sleep(SECONDS)


async def bystander():
    while True:
        await asyncio.sleep(0.01)


async def learn():
    await launch()
    begin("nested")
    await fetch()
    begin("generator")
    async for _ in batches():
        pass
    begin("blocked")
    await asyncio.create_task(block())


async def serve(launches):
    if launches:
        fake_cuda.launch(kernel)
    else:
        await fetch()


async def main():
    other = asyncio.create_task(bystander())
    await asyncio.create_task(learn())
    begin("finished")
    kept = serve(True)
    await asyncio.create_task(kept)
    await fetch()
    begin("replaced")
    first = serve(True)
    address = id(first)
    await asyncio.create_task(first)
    await asyncio.sleep(0)
    del first
    successors = [serve(False) for _ in range(100)]
    assert address in map(id, successors)
    await asyncio.gather(*successors)
    begin("end")
    other.cancel()


asyncio.run(main())
print(json.dumps(starts))
