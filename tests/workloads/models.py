"""The transformer steps that the GPU tests and the benchmark share. Each maker returns a step to call."""

import torch
from torch import nn

DEVICE = "cuda"


class Block(nn.Module):
    """Attention is written out because the fused kernels' gradients differ from run to run."""

    def __init__(self, width, heads=4):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)
        x = x + self.out((weights @ v).transpose(1, 2).flatten(2))
        return x + self.down(nn.functional.gelu(self.up(self.mlp_norm(x))))


def transformer(layers, width, batch, length):
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = nn.Sequential(*(Block(width) for _ in range(layers))).bfloat16()
        return model, torch.randn(batch, length, width, dtype=torch.bfloat16)


def training(model, x):
    """Plain SGD, without torch.optim, whose import of the compiler takes seconds."""
    parameters = list(model.parameters())

    def step():
        loss = model(x).float().square().mean()
        gradients = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            torch._foreach_add_(parameters, gradients, alpha=-1e-3)
        return loss.detach()

    return step


def eager():
    """Bound by launches: its kernels take a few microseconds."""
    return training(*transformer(layers=4, width=128, batch=2, length=32))


def gpu_bound():
    """Some 2 GB, so that all the benchmark's workers fit on one GPU."""
    return training(*transformer(layers=2, width=2048, batch=16, length=512))


def compiled():
    model, x = transformer(layers=1, width=128, batch=2, length=32)
    return training(torch.compile(model), x)


def decode():
    """One token through 24 layers, as a CUDA graph."""
    model, x = transformer(layers=24, width=768, batch=1, length=1)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(x)
        with torch.cuda.graph(graph):
            result = model(x).float().mean()

    def step():
        graph.replay()
        return result

    # The graph holds only their addresses.
    step.inputs = model, x
    return step
