"""Batch inference that waits in each step for its own thread, which unpacks the input. That wait is work."""

import queue
import threading
import zlib

import networks
import numpy
import torch
import truth

PACKED = zlib.compress(numpy.random.default_rng(0).integers(16, size=2048 * 2048, dtype=numpy.uint8), 1)


def load(batches):
    for _ in range(50):
        batches.put(torch.frombuffer(bytearray(zlib.decompress(PACKED)), dtype=torch.uint8).view(-1, 2048))
    batches.put(None)


@torch.no_grad()
def predict(model, batches):
    labels = []
    clock.begin()
    while (batch := batches.get()) is not None:
        labels.append(model(batch.cuda().bfloat16()).argmax(1).cpu())
        clock.end("predict")
    return labels


clock = truth.Clock(truth.wait_for_turn())
model, batches = networks.tower(2048, 6), queue.Queue(2)
threading.Thread(target=load, args=[batches]).start()
predict(model, batches)
clock.write()
