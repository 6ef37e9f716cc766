"""A device function that hard.py calls from another file."""

import triton
import triton.language as tl


@triton.jit
def leaky(x):
    return tl.where(x > 0, x, 0.1 * x)
