"""Trains in phases with other settings, and prints when each ended."""

import contextlib
import json
import time
import warnings

import fake_torch  # noqa: F401

# isort: split
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

# The agent samples one step in 131 at least.
STEPS = 270


class Counting(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return (lambda: self and function(*arguments, **keywords or {}))()


class Watching(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        return function(*arguments, **keywords or {})


class Subclass(torch.Tensor):
    pass


model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 2))
optimizer = torch.optim.SGD(model.parameters(), 0.0, foreach=True)
ends = {}


def train(phase, around_forward=contextlib.nullcontext, steps=STEPS, kind=torch.Tensor):
    batch = torch.ones(4, 8).as_subclass(kind)
    for _ in range(steps):
        with around_forward():
            loss = model(batch).sum()
        loss.backward()
        optimizer.step()
    ends[phase] = time.monotonic_ns()


def switch(on):
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    cudnn.benchmark = cudnn.deterministic = matmul.allow_tf32 = matmul.allow_fp16_accumulation = on
    cudnn.enabled = cudnn.allow_tf32 = not on
    matmul.allow_fp16_reduced_precision_reduction = matmul.allow_bf16_reduced_precision_reduction = not on
    torch._C._set_deterministic_algorithms(on)
    torch._C._cuda_set_sync_debug_mode(int(on))
    torch.autograd.set_detect_anomaly(on)
    torch.set_num_threads(1 + on)


warnings.filterwarnings("ignore", "Synchronization debug mode")
train("defaults", kind=Subclass)
switch(True)
train("switched", steps=3)
switch(False)
train("attention", lambda: sdpa_kernel(SDPBackend.MATH))
train("dispatch", Counting)
train("function", Watching)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]):
    train("profiled", steps=3)
torch.backends.cuda.matmul.fp32_precision = "tf32"
torch.backends.cudnn.conv.fp32_precision = "ieee"
train("mixed")
try:
    print(torch.backends.cuda.matmul.allow_tf32)
except RuntimeError:
    print(json.dumps({"ends": ends, "torch": torch.__version__}))
