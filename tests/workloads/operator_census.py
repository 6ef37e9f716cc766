"""operator_census.py MODEL [REFERENCE.json]: trains a model for 16 steps.

With a file name, it also writes what torch.profiler and PyTorch's FLOP counter say of a step.
"""

import json
import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

STEPS, PROFILED_STEPS = 16, 4


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width, bias=False)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x):
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.mlp_norm(x))


class Language(nn.Module):
    def __init__(self, layers, width=1024, vocabulary=8192):
        super().__init__()
        self.embedding, self.head = nn.Embedding(vocabulary, width), nn.Linear(width, vocabulary)
        self.layers = nn.ModuleList(Block(width, 16) for _ in range(layers))

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x)
        return functional.cross_entropy(self.head(x).flatten(0, 1), tokens.flatten())


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 64, 7, stride=2, padding=3)
        self.body = nn.Sequential(
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.Conv2d(64, 128, 3, padding=2, dilation=2, bias=False),
            nn.Conv2d(128, 256, (1, 3), stride=(2, 1)),
            nn.ConvTranspose2d(256, 32, 4, stride=2),
        )

    def forward(self, images):
        return self.body(self.stem(images)).float().square().mean()


def make_step(name):
    torch.manual_seed(0)
    with torch.device("cuda"):
        if name == "vision":
            model, batch = Vision(), torch.randn(32, 3, 128, 128)
        else:
            model, batch = Language(1 if name == "compiled" else 3), torch.randint(0, 8192, (8, 1024))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    forward = torch.compile(model) if name == "compiled" else model

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = forward(batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def reference(step):
    with torch.profiler.profile(record_shapes=True) as profile:
        for _ in range(PROFILED_STEPS):
            step()
        torch.cuda.synchronize()
    operators = [
        {
            "name": event.key,
            "shapes": event.input_shapes,
            "calls": event.count / PROFILED_STEPS,
            "total_ns": 1000 * event.self_device_time_total / PROFILED_STEPS,
        }
        for event in profile.key_averages(group_by_input_shape=True)
        if event.key.startswith("aten::") and event.self_device_time_total
    ]
    with FlopCounterMode(display=False) as counter:
        step()
    return {"operators": operators, "flops": counter.get_total_flops()}


def main():
    step = make_step(sys.argv[1])
    for _ in range(STEPS):
        step()
    torch.cuda.synchronize()
    if len(sys.argv) > 2:
        Path(sys.argv[2]).write_text(json.dumps(reference(step)))


main()
