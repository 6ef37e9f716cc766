"""Training that adds up the gradients of four batches for each update. The argument is "for" or "if"."""

import sys

import networks
import torch
import truth
from torch.nn import functional

clock = truth.GpuClock(truth.wait_for_turn())
model = networks.perceptron(1024, 4096, 100)
optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
batches = [(x, torch.randint(100, (8192,), device="cuda")) for x in torch.randn(4, 8192, 1024, device="cuda")]


def with_inner_loop():
    for _ in range(30):
        for x, y in batches:
            loss = functional.cross_entropy(model(x), y) / 4
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        clock.end("train")


def with_condition():
    for i, (x, y) in enumerate(batches * 30):
        loss = functional.cross_entropy(model(x), y) / 4
        loss.backward()
        if (i + 1) % 4 == 0:
            optimizer.step()
            optimizer.zero_grad()
            clock.end("train")


clock.begin()
with_inner_loop() if sys.argv[1] == "for" else with_condition()
clock.write()
