"""Runs 200 forward passes of 40 launches, each from a line of its own, with no optimizer to mark them."""

import fake_cuda
import fake_torch  # noqa: F401

# isort: split
import torch

forward = compile("x.sin()\nx.cos()\n" * 20, "<forward>", "exec")
for _ in range(200):
    exec(forward, {"x": torch.ones(4)})
fake_cuda.synchronize()
