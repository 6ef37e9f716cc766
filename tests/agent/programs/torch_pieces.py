"""Compiles a model in pieces as vLLM does, on the CPU: the traced graph is cut at a custom operator, equal
pieces share one compiled function, and a function without a file calls them all."""

import fake_cuda
import fake_torch  # noqa: F401

# isort: split
import torch
from torch import nn
from torch._inductor import config, standalone_compile
from torch.fx.passes.split_module import split_module

config.compile_threads = 1
# Otherwise Inductor looks for vector instructions by compiling C++.
config.cpp.vec_isa_ok = False


@torch.library.custom_op("example::attend", mutates_args=())
def attend(x: torch.Tensor, layer: str) -> torch.Tensor:
    return x.sin()


attend.register_fake(lambda x, layer: torch.empty_like(x))


class Square(nn.Module):
    def forward(self, x):
        return x @ x


class Rotate(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.eye(8))

    def forward(self, x):
        return x @ self.table


class Attention(nn.Module):
    def __init__(self, path, rotate):
        super().__init__()
        self.path, self.qkv, self.rotate = path, nn.Linear(8, 8, bias=False), rotate

    def forward(self, x):
        return torch.ops.example.attend(self.rotate(self.qkv(x)), self.path)


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.act, self.down = nn.Linear(8, 8, bias=False), Square(), nn.Linear(8, 8, bias=False)

    def forward(self, x):
        hidden = self.up(x)
        hidden = self.act(hidden)
        return self.down(hidden)


class Layer(nn.Module):
    def __init__(self, path, rotate):
        super().__init__()
        self.attention, self.mlp = Attention(path + ".attention", rotate), Mlp()

    def forward(self, x):
        return self.mlp(self.attention(x))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        shared = Rotate()
        self.layers = nn.ModuleList(Layer(f"layers.{i}", shared) for i in range(3))

    @torch.compile(backend=lambda graph, _: in_pieces(graph), fullgraph=True)
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def in_pieces(graph):
    numbers, number = {}, 0
    for node in graph.graph.nodes:
        is_cut = node.target is torch.ops.example.attend
        numbers[node] = number + is_cut
        number += 2 * is_cut
    split = split_module(graph, None, numbers.get, keep_original_order=True)
    code, body, compiled = [], [], {}
    names = {"torch": torch}
    for node in split.graph.find_nodes(op="call_module"):
        piece, callee = getattr(split, node.target), f"piece_{node.name}"
        if cuts := piece.graph.find_nodes(op="call_function", target=torch.ops.example.attend):
            callee = f"__vllm_inlined_submods__{len(code)}"
            code.append(f"def {callee}(x):\n    return torch.ops.example.attend(x, {cuts[0].args[1]!r})")
        else:
            inputs = [input.meta["example_value"] for input in piece.graph.find_nodes(op="placeholder")]
            kind = len(piece.graph.nodes), not compiled
            if kind not in compiled:
                compiled[kind] = standalone_compile(piece, inputs, dynamic_shapes="from_tracing_context")
            names[callee] = compiled[kind]
        body.append(f"    {node.name} = {callee}({', '.join(map(str, node.args))})")
    parameters = ", ".join(node.name for node in split.graph.find_nodes(op="placeholder"))
    exec("\n".join([*code, f"def run({parameters}):", *body, f"    return ({node.name},)"]), names)
    assert len(compiled) == 3
    return torch.compiler.disable(names["run"])


with fake_cuda.Graph(fake_cuda.new_stream()).capture(), torch.no_grad():
    model = Model()
    for scope in ("compiling", "pieces"):
        with torch.autograd.profiler.record_function(scope):
            model(torch.ones(8, 8))
fake_cuda.synchronize()
