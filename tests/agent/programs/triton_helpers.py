"""A @triton.jit helper in a file of its own."""

import triton


@triton.jit
def doubled(value):
    return value * 2
