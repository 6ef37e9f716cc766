"""Calls models that the program holds in different ways. Each call is in a scope with the name to expect."""

import copy

import fake_cuda
import fake_torch  # noqa: F401

# isort: split
import torch
from torch import nn
from torch.profiler import record_function


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.sin()

    @staticmethod
    def backward(context, gradient):
        return gradient


class Stage(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(4, 4, bias=False)

    def forward(self, x):
        return Sine.apply(self.up.forward(x))


class LastStage(Stage):
    def forward(self, x):
        return (lambda: super(LastStage, self).forward(x))()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([Stage(), LastStage()])

    def forward(self, x):
        for stage in self.stages:
            x = stage.forward(x)
        return x


class Trainer:
    def __init__(self):
        self.reference = Net()
        self.critics = {"reward": Net()}

    def __getattribute__(self, name):
        reads.append(name)
        return super().__getattribute__(name)


def call(model, expected):
    with record_function(expected):
        model(torch.ones(4, 4))


def train(policy):
    ema = copy.deepcopy(policy)
    trainer = Trainer()
    for net, expected in ((policy, "student"), (ema, "ema")):
        call(net, expected)
    call(trainer.reference, "trainer.reference")
    call(trainer.critics["reward"], "trainer.critics.reward")
    assert reads == ["reference", "critics"]
    return lambda: ema


reads = []
teacher, student = Net(), Net()
members = [Net(), Net()]
parts = nn.ModuleDict({"encoder": Net()})
# Operators are always on in a capture.
with fake_cuda.Graph(fake_cuda.new_stream()).capture():
    with record_function("teacher"):
        teacher.forward(torch.ones(4, 4))
    train(student)
    call(nn.DataParallel(student), "student")
    for number, member in enumerate(members):
        call(member, f"members.{number}")
    call(parts["encoder"], "parts.encoder")
fake_cuda.synchronize()
