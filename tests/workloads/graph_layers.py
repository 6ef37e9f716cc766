"""For six seconds, makes steps in which one graph serves 24 layers and another is the head."""

import time

import torch

LAYERS = 24


def captured(work):
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


x = torch.ones(1024, device="cuda")
layer, head = captured(x.sin_), captured(x.cos_)
end = time.monotonic() + 6
while time.monotonic() < end:
    for _ in range(LAYERS):
        layer.replay()
        time.sleep(0.001)
    head.replay()
torch.cuda.synchronize()
