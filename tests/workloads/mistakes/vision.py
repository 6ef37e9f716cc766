"""Trains a residual network. It is bound by the GPU, or with `small` by its launches."""

import json
import threading
import time

import torch
from torch import nn
from turns import CHANGES, time_steps

BATCH, SIDE, STEPS = (4, 32, 80) if "small" in CHANGES else (128, 128, 40)


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(2))
        self.first_norm, self.second_norm = nn.BatchNorm2d(width), nn.BatchNorm2d(width)

    def forward(self, x):
        return (x + self.second_norm(self.second(self.first_norm(self.first(x)).relu()))).relu()


def network():
    layers = []
    for before, width in [(3, 64), (64, 128), (128, 256)]:
        layers += [nn.Conv2d(before, width, 3, stride=2, padding=1), Residual(width), Residual(width)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 1000))
    return model.to("cuda", memory_format=torch.channels_last)


def jitter_colours(images):
    return torch.stack([(image * 1.1).clamp(-2, 2).flip(-1) for image in images]).pin_memory()


def release_memory():
    torch.cuda.empty_cache()


def publish_metrics():
    history = [{"step": step, "loss": step / 7} for step in range(4000)]
    while True:
        json.dumps(history)
        time.sleep(0.001)


def train(model, optimizer, images, labels):
    if "busy_thread" in CHANGES:
        threading.Thread(target=publish_metrics, daemon=True).start()
    for _ in range(STEPS):
        batch = jitter_colours(images) if "augmentation" in CHANGES else images
        batch = batch.to("cuda", non_blocking=True).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(model(batch), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if "empty_cache" in CHANGES:
            release_memory()
        yield loss.item()


def main():
    torch.manual_seed(0)
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images = torch.randn(BATCH, 3, SIDE, SIDE).pin_memory()
    labels = torch.randint(1000, (BATCH,), device="cuda")
    # Loads cuDNN and cuBLAS before this program's turn.
    with torch.autocast("cuda", torch.bfloat16):
        model(images[:2].cuda()).sum().backward()
    torch.cuda.synchronize()
    time_steps(train(model, optimizer, images, labels))


main()
