"""The Triton kernels of the tests, and a note of what each launch was given."""

import json

import fake_cuda
import fake_triton  # noqa: F401

# isort: split
import triton
import triton.language as tl
from triton_helpers import doubled
from tritonparse.structured_logging import extract_arg_info

expected = {}


def launch(scenario, kernel, *arguments, grid=(1,), implied=None, **keywords):
    """Launches, and notes what tritonparse's own tracer would write for the arguments."""
    named = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords | (implied or {})
    described = extract_arg_info({name: named[name] for name in kernel.arg_names})
    compiled = kernel[grid](*arguments, **keywords)
    note = {"number": fake_cuda.get_value("runs") - 1, "arguments": described, "hash": compiled.hash}
    expected.setdefault(scenario, []).append(note)
    return compiled


def finish(**more):
    fake_cuda.synchronize()
    print(json.dumps({**expected, **more}))


@triton.jit
def fill(out, value, BLOCK: tl.constexpr = 16):
    tl.store(out + tl.arange(0, BLOCK), value)


@triton.jit
def scalars(
    out, narrow, wide, huge, one, byte: tl.int8, word: tl.uint16, real, double: tl.float64, flag, nothing
):
    tl.store(out, tl.where(flag, real, 0.0))


@triton.jit
def constants(A: tl.constexpr, out, B: tl.constexpr, C: tl.constexpr, last):
    tl.store(out, last)


@triton.jit
def tuples(numbers, mixed, out, last):
    tl.store(out, numbers[0] + last)


@triton.jit
def takes(first, second):
    pass


@triton.jit
def described(source, out, n):
    tl.store(out + tl.arange(0, 32), tl.sum(source.load([0, 0]), 0) + n)


@triton.heuristics({"BLOCK": lambda arguments: triton.next_power_of_2(arguments["n"])})
@triton.jit
def with_helper(out, n, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), doubled(n))


def rigged_benchmark(call, quantiles):
    """The second configuration wins."""
    for _ in range(3):
        call()
    return [next(benchmark_times)] * 3


benchmark_times = iter([3.0, 1.0, 2.0])


@triton.autotune([triton.Config({"BLOCK": 32 * warps}, num_warps=warps) for warps in (1, 2, 4)], key=["n"])
@triton.jit
def tuned(out, n, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), n)


# The decorator of Triton 3.2 ignores this argument.
tuned.do_bench = rigged_benchmark
