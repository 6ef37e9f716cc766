"""Inference over many equal layers. With --sync, each step's result is read."""

import sys

import networks
import torch
import truth

SYNC = "--sync" in sys.argv


@torch.no_grad()
def predict(model, batches):
    clock.begin()
    for batch in batches:
        output = model(batch)
        if SYNC:
            torch.cuda.synchronize()
        clock.end("predict")
    return output


clock = truth.GpuClock(truth.wait_for_turn())
predict(networks.tower(2048, 16), torch.randn(30, 4096, 2048, device="cuda", dtype=torch.bfloat16))
clock.write()
