"""Starts the agent at the given path between two launches, although CUDA has started one."""

import ctypes
import sys

import fake_cuda

kernel = fake_cuda.kernel("k")
fake_cuda.launch(kernel)
ctypes.CDLL(sys.argv[1]).InitializeInjection()
fake_cuda.launch(kernel)
fake_cuda.synchronize()
