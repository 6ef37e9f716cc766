"""A real PyTorch on the CPU, whose operators launch kernels on the fake driver."""

import contextlib
import ctypes

import fake_cuda

# isort: split
import torch

# Those that compute by themselves, and call no other that does.
LAUNCHING = "mm addmm bmm mul mul_ add add_ sin cos sum cat _foreach_add_ _foreach_norm convolution_backward"

torch.set_num_threads(1)
plugin = ctypes.CDLL("libtorch_kernels.so")
kernel = fake_cuda.kernel("operator")
plugin.launch_in_operators(
    f" {' '.join(f'aten::{name}' for name in LAUNCHING.split())} ".encode(),
    kernel,
    fake_cuda.make(fake_cuda.cuda.cuDevicePrimaryCtxRetain, 0),
)


@contextlib.contextmanager
def capture():
    graph = fake_cuda.Graph(fake_cuda.new_stream())
    stream = ctypes.c_void_p.in_dll(plugin, "operator_stream")
    with graph.capture():
        stream.value = graph.stream.value
        yield graph
        stream.value = None
