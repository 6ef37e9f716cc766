"""Changes one part of Triton or PyTorch at a time, as a later release might, and launches a new kernel."""

import sys
import types
from unittest import mock

import fake_cuda
import triton_kernels as kernels

# isort: split
import torch
import triton
import triton.language as tl
from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler import CompiledKernel

out = torch.zeros(64)
numbers, touched = {}, []


def compiled(scenario):
    return kernels.constants.warmup(scenario, out, 1, 2, 3, grid=(1,))


def launch(scenario):
    for _ in range(2):
        kernels.constants[(1,)](scenario, out, 1, 2, 3)
    numbers[scenario] = fake_cuda.get_value("runs") - 1


def renamed(function):
    code = function.__code__.replace(co_name="renamed")
    return types.FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)


def missing(self):
    raise AttributeError("moved elsewhere")


compiled("new_ir_type").asm["ttir"] = ["not", "text"]
launch("new_ir_type")

del compiled("no_attrs").src.attrs
launch("no_attrs")

compiled("unwritable_attrs").src.attrs = {"odd": mock.Mock(spec=str)}
launch("unwritable_attrs")

compiled("no_source")
with mock.patch.object(kernels.constants, "raw_src", None):
    launch("no_source")

with mock.patch.object(CudaLauncher, "__call__", renamed(CudaLauncher.__call__)):
    launch("new_launcher")

with mock.patch.object(CompiledKernel, "_init_handles", renamed(CompiledKernel._init_handles)):
    launch("new_loader")

with mock.patch.object(torch.Tensor, "_cdata", property(missing), create=True):
    launch("no_cdata")

with mock.patch.dict(sys.modules, {"torch._guards": types.ModuleType("torch._guards")}):
    launch("no_compile_context")


class Watched:
    """As a tensor would, which waits for the GPU to give its truth."""

    def __bool__(self):
        touched.append("__bool__")
        raise ValueError("the truth value is ambiguous")


helpers = sys.modules["triton_helpers"]
helpers.store = Watched()


@triton.jit
def through_module(out):
    tl.store(out, helpers.doubled(1))


through_module[(1,)](out)
numbers["through_module"] = fake_cuda.get_value("runs") - 1
kernels.finish(numbers=numbers, touched=touched)
