"""Launches for the tensors collector. Prints what it computed, and saves the first output as argv[1]."""

import json
import sys

import torch
import triton
import triton.language as tl

ROWS, COUNT, BLOCK = 5000, 4096, 256


@triton.jit
def gather(table, index, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(out + i) + tl.load(table + tl.load(index + i)))


@triton.jit
def captured(out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(out + i) * 2)


def main():
    torch.manual_seed(0)
    table = torch.randn(ROWS, device="cuda", dtype=torch.bfloat16)
    index = torch.randint(100, ROWS, (COUNT,), device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        out = torch.zeros(COUNT, device="cuda")
        gather.warmup(table, index, out, BLOCK, grid=(1,))._init_handles()
        # The stream is still busy with this when the first launch comes.
        torch.cuda._sleep(200_000_000)
        out += 1
        for launch in range(5):
            gather[(COUNT // BLOCK,)](table, index, out, BLOCK)
            if launch == 0:
                first = out.clone()
    torch.cuda.synchronize()
    captured[(1,)](out, BLOCK)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured[(1,)](out, BLOCK)
    graph.replay()
    torch.save(first.cpu(), sys.argv[1])
    print(json.dumps({"sum": out.sum().item(), "random": torch.rand(2, device="cuda").tolist()}))


if __name__ == "__main__":
    main()
