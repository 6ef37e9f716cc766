"""Importing this points Triton at the fake driver. Its compiler, loader and launcher run unchanged.

The kernels do not compute anything, and tensors stay on the CPU.
"""

import os
import threading

import fake_cuda  # noqa: F401

# isort: split
import torch
import triton
from triton.backends.nvidia.driver import CudaDriver

# A sanitizer's runtime is of no use to the compilers that Triton starts.
os.environ.pop("LD_PRELOAD", None)

current = threading.local()


def use_stream(stream):
    """Makes the calling thread launch on this stream."""
    current.stream = stream.value


def current_stream(device=None):
    return getattr(current, "stream", 0)


VERSION = tuple(map(int, triton.__version__.split(".")[:2]))

driver = CudaDriver()
driver.get_current_device = lambda: 0
driver.set_current_device = lambda device: None
driver.get_device_capability = lambda device=None: (9, 0)
driver.get_current_stream = current_stream
driver.get_active_torch_device = lambda: torch.device("cpu")
triton.runtime.driver.set_active(driver)
