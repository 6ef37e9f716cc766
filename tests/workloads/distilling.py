"""A student learns from a teacher of its own class: in a coroutine, under a mode, beside a busy thread."""

import asyncio
import ctypes
import sys
import threading

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
WIDTH = 64


class Passing(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


class Stage(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        return x + self.up.forward(x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList(Stage() for _ in range(3))

    def forward(self, x):
        for stage in self.stages:
            x = stage.forward(x)
        return x


async def fetch_batch():
    await asyncio.sleep(0.02)
    return torch.randn(WIDTH, WIDTH, device=DEVICE)


async def learn():
    teacher, student = Net().to(DEVICE), Net().to(DEVICE)
    optimizer = torch.optim.SGD(student.parameters(), 1e-5)
    for _ in range(30):
        x = await fetch_batch()
        with Passing():
            with torch.no_grad():
                target = teacher(x)
            loss = (student(x) - target).square().sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()


def encode(begun):
    begun.set()
    # Through PyDLL the GIL stays held.
    ctypes.pythonapi.usleep(300_000)


asyncio.run(learn())
sys.setswitchinterval(10)
has_begun = threading.Event()
threading.Thread(target=encode, args=[has_begun], name="encoder").start()
has_begun.wait()
