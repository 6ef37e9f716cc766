"""Triton kernels with one slow line each, launched for argv[1] seconds."""

import sys
import time

import torch
import triton
import triton.language as tl

COUNT = 1 << 25
BLOCK = 1024


@triton.jit
def scattered(table, out, COUNT: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(table + (i * 40503 & COUNT - 1))  # slow: the load
    value = value * 2 + 1  # slow: its first use
    value = tl.maximum(value, 0.0)
    tl.store(out + i, value)


@triton.jit
def chained(table, out, rounds, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(table + i)
    # A loop: unrolled whole, it would wait for its instructions and not for arithmetic.
    for _ in range(rounds):
        value = value * value + 0.125  # slow: the chain
    value = value - 1
    tl.store(out + i, value)


table, out = torch.rand(COUNT, device="cuda") / 2, torch.empty(COUNT, device="cuda")


def step():
    scattered[(COUNT // BLOCK,)](table, out, COUNT, BLOCK)
    chained[(COUNT // BLOCK,)](table, out, 400, BLOCK)
    torch.cuda.synchronize()


step()
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    step()
