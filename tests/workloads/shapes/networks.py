"""The small models of these programs."""

import torch
import torch._dynamo  # An optimizer would import it during the program's turn, which takes seconds.
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)

    def forward(self, x):
        return x + self.down(functional.gelu(self.up(x)))


class Tower(nn.Module):
    """Has nothing but equal layers, so its kernels alone do not say where a call ends."""

    def __init__(self, width, depth):
        super().__init__()
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


def tower(width, depth):
    with torch.device("cuda"):
        return Tower(width, depth).bfloat16().eval()


def perceptron(inputs, hidden, outputs):
    with torch.device("cuda"):
        return nn.Sequential(
            nn.Linear(inputs, hidden, bias=False), nn.ReLU(), nn.Linear(hidden, outputs, bias=False)
        )
