"""Compiles a function again in every step, for the reason that its argument names."""

import sys

import fake_torch  # noqa: F401

# isort: split
import torch

torch._dynamo.config.recompile_limit = 64
weight = torch.nn.Parameter(torch.ones(4))
optimizer = torch.optim.SGD([weight], 0.0, foreach=True)


@torch.compile(backend="eager", dynamic=False)
def loss_of(rows, mode):
    return (rows * weight).sum() * len(mode)


for step in range(8):
    rows = torch.ones(2 + step * (sys.argv[1] == "shape"), 4)
    loss_of(rows, "hunter" + str(step * (sys.argv[1] == "value"))).backward()
    optimizer.step()
