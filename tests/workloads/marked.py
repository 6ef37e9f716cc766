"""marked.py [SECONDS]: marks steps in, around and through torch.compile. Prints results and compilations.

With SECONDS, it goes on for that long with the eager step alone. DEVICE=cpu runs on the fake libraries.
"""

import json
import os
import sys
import time

if os.environ.get("DEVICE") == "cpu":
    import fake_torch  # noqa: F401

import torch
from torch._dynamo.utils import counters

import tpagent

DEVICE = os.environ.get("DEVICE", "cuda")
TURNS = 12


def train_step(x, weight):
    return torch.mm(x, weight).sin()


def compiled(function, **options):
    return torch.compile(function, backend="eager" if DEVICE == "cpu" else "inductor", **options)


def inlining(x, weight):
    return train_step(x, weight) + 1


def with_block(x, tokens):
    with tpagent.step("inside", tokens=tokens):
        return x.cos()


def with_break(x, tokens):
    with tpagent.step("inside", tokens=tokens):
        x = x * 2
        torch._dynamo.graph_break()
        return x + 3


torch.manual_seed(0)
x, weight = torch.randn(4, 64, device=DEVICE), torch.randn(64, 64, device=DEVICE) / 8
fast_step, inlining, with_block = (compiled(f, fullgraph=True) for f in (train_step, inlining, with_block))
with_break = compiled(with_break)
results = []
for turn in range(TURNS):
    with tpagent.step(kind="train", samples=len(x), tokens=100 + turn):
        x = inlining(fast_step(train_step(x, weight), weight), weight)
    x = with_break(with_block(x, turn), turn)
    results.append(x.sum().item())
stats = counters["stats"]
print(json.dumps({"results": results, "graphs": stats["unique_graphs"], "frames": counters["frames"]}))

if sys.argv[1:]:
    end, steps = time.monotonic() + float(sys.argv[1]), 0
    while time.monotonic() < end:
        steps += 1
        with tpagent.step("train", samples=steps):
            train_step(x, weight)
        time.sleep(0.002)
    print(steps)
