"""Leaves the kernel "fill" in Triton's cache. It does nothing when all its parameters are zero."""

import triton
import triton.language as tl
from triton.compiler import ASTSource


@triton.jit
def fill(out, n):
    i = tl.arange(0, 128)
    tl.store(out + i, 1.0, mask=i < n)


triton.compile(ASTSource(fill, {"out": "*fp32", "n": "i32"}))
