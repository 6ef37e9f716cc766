"""The fake driver for Python programs. It needs only the standard library, and importing it starts CUDA."""

import contextlib
import ctypes
from ctypes import byref, c_uint32, c_uint64, c_void_p

# Through the first, calls release the GIL as Triton's do; through the second they hold it, as PyTorch's do.
cuda = ctypes.CDLL("libcuda.so.1")
cuda_with_gil = ctypes.PyDLL("libcuda.so.1")
cuda.fake_get.restype = c_uint64
# PyTorch then takes this copy for the one in its wheel.
ctypes.CDLL("libcupti.so.13")


def check(result):
    if result != 0:
        raise RuntimeError(f"CUDA error {result}")


def make(function, *arguments):
    handle = c_void_p()
    check(function(byref(handle), *arguments))
    return handle


def use_gpu():
    """Gives the calling thread a context."""
    check(cuda.cuInit(0))
    check(cuda.cuCtxSetCurrent(make(cuda.cuDevicePrimaryCtxRetain, 0)))


def synthetic_cubin(text):
    content = text.encode().ljust(256, b"\0")
    sections = (64 + len(content)).to_bytes(8, "little")
    return b"\x7fELF\2\1\1".ljust(40, b"\0") + sections + bytes(10) + b"\x40\0\1\0\0\0" + content + bytes(64)


def kernel(name):
    module = make(cuda.cuModuleLoadData, synthetic_cubin(name))
    return make(cuda.cuModuleGetFunction, module, name.encode())


def launch_arguments(function, ns=1000, tag=0, stream=None):
    """For cuLaunchKernel, so that a caller can launch without a frame of this module in its stack."""
    values = (c_uint64(ns), c_uint32(tag))
    parameters = (c_void_p * 2)(*map(ctypes.addressof, values))
    parameters.values = values
    return function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, None


def launch(function, ns=1000, tag=0, stream=None):
    check(cuda.cuLaunchKernel(*launch_arguments(function, ns, tag, stream)))


def new_stream():
    use_gpu()
    return make(cuda.cuStreamCreate, 0)


def synchronize():
    check(cuda.cuCtxSynchronize())


def set_value(name, value):
    cuda.fake_set(name.encode(), c_uint64(value))


def get_value(name):
    return cuda.fake_get(name.encode())


class Graph:
    def __init__(self, stream):
        self.stream = stream
        self.executable = None

    @contextlib.contextmanager
    def capture(self):
        """Instantiates what is captured; a later capture updates the executable graph."""
        graph = c_void_p()
        check(cuda.cuStreamBeginCapture_v2(self.stream, 0))
        yield
        check(cuda.cuStreamEndCapture(self.stream, byref(graph)))
        if self.executable:
            check(cuda.cuGraphExecUpdate_v2(self.executable, graph, ctypes.create_string_buffer(64)))
        else:
            self.executable = make(cuda.cuGraphInstantiateWithFlags, graph, c_uint64(0))
        check(cuda.cuGraphDestroy(graph))

    def replay(self):
        check(cuda.cuGraphLaunch(self.executable, self.stream))


use_gpu()
