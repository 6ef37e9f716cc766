"""Loads and launches a Triton kernel again and again, so that signals land while its facts are being read.

Prints "ready" before each of 20 signals and the name of the exception that it raised after it.
"""

import signal
import sys
import time

import torch
import triton
import triton.language as tl


@triton.jit
def touch(out):
    tl.store(out, 1)


signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
out = torch.zeros(1, device="cuda")
kernel = touch[(1,)](out)
# Building a launcher imports a module, and Python itself drops exceptions in parts of that.
launcher = kernel.run
triton.runtime.driver.active.launcher_cls = lambda *_: launcher

for _ in range(20):
    try:
        print("ready", flush=True)
        deadline = time.monotonic() + 3
        while time.monotonic() < deadline:
            kernel.module = None
            kernel._init_handles()
            touch[(1,)](out)
        print("swallowed", flush=True)
    except (KeyboardInterrupt, SystemExit) as error:
        print(type(error).__name__, flush=True)
