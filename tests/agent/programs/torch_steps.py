"""Trains with a loader's forked workers, replays a captured model, and exits inside a capture and a scope."""

import atexit

import fake_cuda
import fake_torch

# isort: split
import torch
from torch import nn


class Outer(torch.optim.Optimizer):
    def __init__(self, inner):
        super().__init__(inner.param_groups, {})
        self.inner = inner

    def step(self):
        self.inner.step()


model = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 2))
optimizer = Outer(torch.optim.SGD(model.parameters(), 0.1, foreach=True))
with torch.autograd.profiler.record_function("epoch"):
    for batch in torch.utils.data.DataLoader(
        torch.ones(40, 8), num_workers=1, multiprocessing_context="fork"
    ):
        model(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

with fake_torch.capture() as graph:
    model(batch)
graph.replay()
fake_cuda.synchronize()

fake_cuda.check(fake_cuda.cuda.cuStreamBeginCapture_v2(fake_cuda.new_stream(), 2))
left_open = torch.autograd.profiler.record_function("left open").__enter__()
atexit.register(lambda: (model(batch), fake_cuda.synchronize()))
