"""Runs Inductor's real generated code on the CPU, where a graph of matrix products needs no C++ compiler.

On a GPU, the agent reads the traced graph when a Triton kernel of the generated file loads. Here each file
loads a stand-in for one.
"""

import sys
import types

import fake_cuda
import fake_torch  # noqa: F401

# isort: split
import torch
from torch import nn
from torch._inductor import config
from torch._inductor.codegen.wrapper import PythonWrapperCodegen

LOADER = """
from fake_cuda import byref, c_void_p, cuda, synthetic_cubin
class Kernel:
    hash = name = "stand_in"
    def _init_handles(self):
        cuda.cuModuleLoadData(byref(c_void_p()), synthetic_cubin("stand_in"))
"""
stand_in = sys.modules["stand_in"] = types.ModuleType("stand_in")
exec(compile(LOADER, "triton/compiler/compiler.py", "exec"), vars(stand_in))
write_header = PythonWrapperCodegen.write_header
PythonWrapperCodegen.write_header = lambda self: (
    write_header(self),
    self.header.writeline("import stand_in; stand_in.Kernel()._init_handles()"),
)[0]
config.compile_threads = 1
# Otherwise Inductor looks for vector instructions by compiling C++.
config.cpp.vec_isa_ok = False


class Block(nn.Module):
    def __init__(self, breaks):
        super().__init__()
        self.up = nn.Linear(8, 16, bias=False)
        self.down = nn.Linear(16, 8, bias=False)
        self.breaks = breaks

    def forward(self, x):
        if self.breaks:
            torch._dynamo.graph_break()
        hidden = self.up(x)
        return self.down(hidden)


class Model(nn.Module):
    def __init__(self, breaks=False):
        super().__init__()
        self.layers = nn.ModuleList([Block(breaks), Block(breaks)])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def run(name, function):
    with fake_cuda.Graph(fake_cuda.new_stream()).capture():
        for scope in ("compiling", name):
            with torch.autograd.profiler.record_function(scope):
                function(torch.ones(4, 8, requires_grad=True)).backward(torch.ones(4, 8))


run("cold", torch.compile(Model()))
torch._dynamo.reset()
run("warm", torch.compile(Model()))
run("broken", torch.compile(Model(breaks=True)))
holder = types.SimpleNamespace(model=Model())
run("function", torch.compile(lambda x: holder.model(x)))
fake_cuda.synchronize()
