"""training.py MODEL [KERNELS.json]: takes two steps for each line of standard input, and prints the result.

With a file name, torch.profiler watches the whole program and its kernels are written there.
The GPU is idle between lines, so that two processes can take turns.
"""

import json
import sys
from pathlib import Path

import models
import torch
from kernel_census import profiled_kernels


def train(name):
    step = None
    for _ in sys.stdin:
        step = step or getattr(models, name)()
        step()
        print(step().item(), flush=True)
        torch.cuda.synchronize()


torch.cuda.synchronize()
if len(sys.argv) > 2:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        train(sys.argv[1])
    Path(sys.argv[2]).write_text(json.dumps(profiled_kernels(profile)))
else:
    train(sys.argv[1])
