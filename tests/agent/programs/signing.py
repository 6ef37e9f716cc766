"""The Triton kernel of canary_script_.py."""

import fake_triton  # noqa: F401

# isort: split
import triton
import triton.language as tl

UNUSED = "canary_file_"


@triton.jit
def canary_kernel_(out, number, KEY: tl.constexpr):
    tl.store(out, number)  # canary_source_
    tl.device_print("canary_\x69r_")
