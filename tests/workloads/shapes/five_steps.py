"""A trial run of five steps: of training, or with --inference of a model with more layers than steps."""

import sys

import networks
import torch
import truth


def fit(model, x):
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    for _ in range(5):
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        clock.end("train")


@torch.no_grad()
def predict(model, x):
    for _ in range(5):
        model(x).sum().item()
        clock.end("predict")


clock = truth.Clock(truth.wait_for_turn())
model, x = networks.tower(2048, 12), torch.randn(8192, 2048, device="cuda", dtype=torch.bfloat16)
clock.begin()
predict(model, x) if "--inference" in sys.argv else fit(model, x)
clock.write()
