"""Plants a word of its own in each way by which a program's text or arguments might be recorded."""

import ctypes
import sys
import time

import fake_cuda
import fake_torch  # noqa: F401

# isort: split
import torch
from signing import canary_kernel_

nvtx = ctypes.CDLL("libnvtx_a.so")
event = (ctypes.c_char_p * 3)(b"canary_range_", b"", b"ascii")
model = torch.nn.ModuleDict({"canary_module_": torch.nn.Linear(8, 8)})
model.forward = lambda x: next(model.children())(x)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
key, scope = "canary_constexpr_", "canary_scope_"
contents = torch.frombuffer(bytearray(b"canary_contents_"), dtype=torch.int32)


def canary_function_(*_):
    canary_kernel_[(1,)](contents, 1234567891, KEY=key)
    fake_cuda.synchronize()
    time.sleep(float(sys.argv[1]))


def login(token):
    return f"""
        key=canary_middle_ {canary_function_(token)}
        canary_end_""".format(canary_function_(token))


for _ in range(12):
    nvtx.nvtx_push(event)
    with torch.autograd.profiler.record_function(scope):
        model(torch.ones(8, 8)).sum().backward()
    login(token="canary_literal_")  # canary_comment_
    nvtx.nvtx_pop(event)
    optimizer.step()
raise RuntimeError("canary_exception_")
