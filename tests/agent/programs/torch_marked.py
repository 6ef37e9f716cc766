"""Marks steps that each hold three of the optimizer's."""

import fake_torch  # noqa: F401
import torch

import tpagent

model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), 0.1, foreach=True)
for _ in range(100):
    with tpagent.step():
        for _ in range(3):
            model(torch.ones(2, 8)).sum().backward()
            optimizer.step()
