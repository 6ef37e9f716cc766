"""A small job for regression tests: 200 steps of three kernels, of which "reciprocal" takes most of the time.

It prints "ready", waits for a line on standard input, works, prints "done" and ends with its input.
"""

import argparse
import sys

import torch
import triton
import triton.language as tl

STEPS = 200


@triton.jit
def reciprocal(x, out, iterations, WIDTH: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    a = tl.load(x + i)
    guess = tl.full([WIDTH], 0.5, tl.float32)
    for _ in range(iterations):
        guess *= 2 - a * guess
    tl.store(out + i, guess)


@triton.jit
def swish(x, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i).to(tl.float32)
    tl.store(out + i, value * tl.sigmoid(value))


def step(scales, tokens, weights, options):
    with torch.cuda.nvtx.range("normalise"):
        reciprocal[(128,)](
            scales, torch.empty_like(scales), options.iterations, 4096, num_warps=options.warps
        )
    with torch.cuda.nvtx.range("mix"):
        swish[(len(tokens),)](tokens, torch.empty_like(tokens), 4096)
        return weights @ weights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=8000, help="the work of one run of reciprocal")
    parser.add_argument("--warps", type=int, default=4, help="num_warps of reciprocal")
    parser.add_argument("--tokens", type=int, default=4096, help="rows of the input of swish")
    parser.add_argument("--start-cuda-early", action="store_true", help="before it says that it is ready")
    options = parser.parse_args()
    # Hashing Triton's own files takes as long as all the steps.
    triton.runtime.cache.triton_key()
    if options.start_cuda_early:
        torch.cuda.synchronize()
        torch.cuda.current_blas_handle()
    print("ready", flush=True)
    sys.stdin.readline()

    scales = torch.ones(128, 4096, device="cuda")
    tokens = torch.randn(options.tokens, 4096, device="cuda", dtype=torch.bfloat16)
    weights = torch.randn(2048, 2048, device="cuda", dtype=torch.bfloat16)
    for _ in range(STEPS):
        step(scales, tokens, weights, options)
    torch.cuda.synchronize()
    print("done", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
