"""Every kind of Triton argument and launch. Prints the autotuner's choice and a checksum as JSON.

With REFERENCE_DIR set, tritonparse's own hooks trace it into that folder.
"""

import json
import os
from unittest import mock

import torch
import triton
import triton.language as tl
from hard_helpers import leaky
from triton.tools.tensor_descriptor import TensorDescriptor

DEVICE = "cuda"


@triton.jit
def plain(x, out, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) * factor, mask=i < n)


@triton.jit
def scalars(out, small, negative, wide, huge, one, byte: tl.uint8, word: tl.int16, real, flag, nothing, pair):
    total = small + negative + wide + huge.to(tl.int64) + one + byte + word + pair[0] + pair[1]
    tl.store(out, tl.where(flag, total.to(tl.float32), real))


@triton.heuristics({"SCALE": lambda args: args["last"] / 2})
@triton.jit
def constants(out, MODE: tl.constexpr, TYPE: tl.constexpr, SHAPE: tl.constexpr, SCALE: tl.constexpr, last):
    if MODE == "scaled":
        tl.store(out, tl.sum(tl.full(SHAPE, SCALE, TYPE)).to(tl.float32) + last)


@triton.jit
def tensors(out, view, strided, empty, scalar, fp8, mask):
    total = tl.load(view) + tl.load(strided) + tl.load(scalar) + tl.load(fp8).to(tl.float32)
    tl.store(out, total, mask=tl.load(mask))


@triton.jit
def with_helper(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, leaky(tl.load(x + i, mask=i < n)), mask=i < n)


@triton.autotune(
    [triton.Config({"BLOCK": 64 * warps}, num_warps=warps) for warps in (1, 2, 8)],
    key=["n"],
    do_bench=lambda call, quantiles: triton.testing.do_bench(call, warmup=0.1, rep=0.3, quantiles=quantiles),
)
@triton.jit
def tuned(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)


@triton.jit
def described(source, out, n):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.sum(source.load([0, 0]), 0), mask=i < n)


@triton.jit
def clustered(x, out, BLOCK: tl.constexpr):
    i = (tl.program_id(1) * 3 + tl.program_id(0)) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i))


@triton.jit
def replayed(x, out, n, offset, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + offset, mask=i < n)


def gate(a, b):
    return torch.sigmoid(a) * b


def launch_argument_kinds(x, out):
    for shape in [(4096,), (64, 64), (2, 8, 256), (4096,)]:
        plain[(4,)](x.view(shape), out, 4096, len(shape) / 4, BLOCK=1024)
    scalars[(1,)](out, 7, -5, -(2**40), 2**63 + 5, 1, 200, -3001, 0.1, True, None, (3, 2**33))
    scalars[(1,)](out, 9, -7, 2**35, 2**64 - 1, 1, 101, 3, float("inf"), False, None, (5, -(2**34)))
    constants[(1,)](out, "scaled", tl.float16, (2, 4), last=3)

    square = x.view(64, 64)
    empty = torch.empty(0, 3, dtype=torch.int64, device=DEVICE)
    fp8, mask = x[:8].to(torch.float8_e4m3fn), torch.ones(2, dtype=torch.bool, device=DEVICE)
    tensors[(1,)](out, square[4:, 8:], square.T[::2], empty, x[0], fp8, mask)
    tensors[(1,)](out, square[8:, 4:], x[:1].expand(5, 7), empty.T, x[4], fp8.view(2, 4), mask)
    # The same object at the same address, with another shape.
    square.unsqueeze_(0)
    tensors[(1,)](out, square, square, empty, x[0], fp8, mask)
    square.transpose_(0, 2)
    tensors[(1,)](out, square, square, empty, x[0], fp8, mask)

    described[(1,)](TensorDescriptor.from_tensor(x.view(64, 64), [8, 32]), out, 32)
    described[(1,)](TensorDescriptor.from_tensor(x.view(32, 128), [8, 32]), out, 32)


def launch_in_graph(x, out):
    replayed[(2,)](x, out, 512, 1.0, BLOCK=256)
    graph = torch.cuda.CUDAGraph()
    # tritonparse's tracer leaves out the arguments of a capture. Hiding the capture gives a full reference.
    hidden = mock.patch("torch.cuda.is_current_stream_capturing", return_value=False)
    with torch.cuda.graph(graph), hidden, torch.cuda.nvtx.range("capture"):
        replayed[(4,)](x.view(4, 1024), out, 1024, 2.0, BLOCK=256)
    with torch.cuda.nvtx.range("replay"):
        for _ in range(3):
            graph.replay()
    torch.cuda.synchronize()


def main():
    if folder := os.environ.get("REFERENCE_DIR"):
        import tritonparse.structured_logging

        tritonparse.structured_logging.init(folder, enable_trace_launch=True)

    x = torch.linspace(-1, 1, 4096, device=DEVICE)
    out = torch.zeros_like(x)
    launch_argument_kinds(x, out)
    with_helper[(1,)](x, out, 100, BLOCK=128)
    for _ in range(2):
        tuned[lambda meta: (triton.cdiv(4096, meta["BLOCK"]),)](x, out, 4096)
    clustered[(3, 2)](x, out, BLOCK=512, num_ctas=2)
    launch_in_graph(x, out)
    compiled_gate = torch.compile(gate)
    for _ in range(3):
        out = compiled_gate(x, out)
    print(json.dumps({"winner_warps": tuned.best_config.num_warps, "checksum": out.sum().item()}))


if __name__ == "__main__":
    main()
