"""Calls that memory limits, and calls whose shapes overstate their traffic."""

import torch
import triton
import triton.language as tl
from torch.nn import functional


@triton.jit
def read_pages(cache, table, out, PAGE: tl.constexpr):
    offsets = tl.arange(0, PAGE)
    page = tl.load(table + tl.program_id(0))
    tl.store(out + tl.program_id(0) * PAGE + offsets, tl.load(cache + page * PAGE + offsets))


@torch.compile
def look_up(table, rows):
    return table[rows].sin()


@torch.compile
def drop(x):
    return functional.dropout(x.cos())


torch.set_default_device("cuda")
weights, token = torch.randn(16384, 8192).bfloat16(), torch.randn(8, 8192).bfloat16()
query, keys = torch.randn(32, 32, 1, 128).bfloat16(), torch.randn(32, 32, 2048, 128).bfloat16()
cache, rows, pages = torch.randn(4096, 1024), torch.arange(64), torch.empty(64, 1024)
parameter = torch.nn.Parameter(torch.ones(1))
parameter.grad = torch.ones(1)
optimizer = torch.optim.SGD([parameter])
for _ in range(16):
    functional.linear(token, weights)
    functional.scaled_dot_product_attention(query, keys, keys + 1)
    read_pages[(64,)](cache, rows, pages, PAGE=1024)
    look_up(cache, rows)
    drop(cache)
    for _ in range(8):
        cache.neg_()
    optimizer.step()
torch.cuda.synchronize()
