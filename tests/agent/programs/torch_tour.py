"""Uses PyTorch in many ways, each inside a record_function named after it, and prints what each computed.

Each case runs during a graph capture, in which operators are always on.
"""

import json
import threading
import warnings

import fake_cuda
import fake_torch

# isort: split
import torch
from torch import nn
from torch.autograd.profiler import record_function
from torch.utils.checkpoint import checkpoint

warnings.simplefilter("ignore")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(8, 16, bias=False)
        self.down = nn.Linear(16, 8, bias=False)

    def forward(self, x):
        hidden = self.up(x)
        hidden = torch.sin(hidden)
        return self.down(hidden)


class Model(nn.Module):
    def __init__(self, call=lambda layer, x: layer(x)):
        super().__init__()
        self.layers = nn.ModuleList([Block(), Block()])
        self.call = call

    def forward(self, x):
        for layer in self.layers:
            x = self.call(layer, x)
        return x


def batch():
    return torch.ones(4, 8, requires_grad=True)


def train(model):
    loss = model(batch()).sum()
    loss.backward()
    return [loss, *(parameter.grad for parameter in model.parameters())]


def training():
    model = Model()
    results = train(model)
    with torch.no_grad():
        torch._foreach_norm([parameter.grad for parameter in model.parameters()])
    torch.optim.SGD(model.parameters(), 0.1, foreach=True).step()
    return results


def recomputing():
    return train(Model(lambda layer, x: checkpoint(layer, x, use_reentrant=False)))


def reentering():
    return train(Model(lambda layer, x: checkpoint(layer, x, use_reentrant=True)))


def second_derivative():
    x = batch()
    return torch.autograd.grad(torch.sin(x).sum(), x, create_graph=True)


def backward_on_another_thread():
    loss = Model()(batch()).sum()
    thread = threading.Thread(target=record_function("backward_on_another_thread")(loss.backward))
    thread.start()
    thread.join()
    return [loss]


def entered_by_forward():
    return [Model().forward(batch())]


def wrapped():
    wrapper = nn.DataParallel(Model())
    wrapper.module.layers[1].down = nn.Sequential(nn.Linear(16, 8, bias=False))
    return [wrapper(batch())]


def addresses_reused():
    results = []
    for names in ["ab", "ba", "ab", "ba"]:
        model = nn.Sequential()
        for name in names:
            model.add_module(name, nn.Linear(8, 8, bias=name == "a"))
        results.append(model(batch()))
        del model
    return results


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        fake_cuda.launch(fake_torch.kernel)
        fake_cuda.launch(fake_torch.kernel)
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        fake_cuda.launch(fake_torch.kernel)
        return gradient


def own_kernels():
    return train(Model(lambda layer, x: Gate.apply(x)))[:1]


def inputs():
    image, weight = torch.ones(1, 2, 5, 5), torch.ones(3, 2, 3, 3, requires_grad=True)
    torch.conv2d(image, weight, stride=2, padding=(1, 0)).backward(torch.ones(1, 3, 3, 2))
    torch.ones(2, 1, 3, 1, 1, 1, 4).bfloat16().permute(6, 1, 2, 3, 4, 5, 0).sum(dim=0, keepdim=True)
    torch.cat([torch.ones(3, 2), torch.ones(5, 2)])
    torch.add(torch.ones(2), torch.ones(2), alpha=0.5)
    return [weight.grad]


class Wrapper(torch.Tensor):
    """Any question about its sizes would run this code, and be counted."""

    calls = 0

    @staticmethod
    def __new__(cls, inner):
        wrapper = cls._make_wrapper_subclass(cls, inner.shape, dispatch_sizes_strides_policy="sizes")
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        Wrapper.calls += 1
        return function(*(getattr(item, "inner", item) for item in arguments), **keywords or {})


def unusual_tensors():
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    parts = [torch.ones(2, 3), torch.ones(4, 3)]
    nested = [torch.nested.nested_tensor(parts, layout=layout) for layout in (torch.strided, torch.jagged)]
    results = [torch.sin(tensor).unbind()[0] for tensor in nested]
    results += [torch.sin(torch.eye(3).to_sparse()).to_dense(), torch.sin(Wrapper(parts[0]))]
    results.append(torch.vmap(torch.sin)(parts[1]))
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        torch.sin(mode.from_tensor(parts[1], static_shapes=False))
    return [*results, torch.tensor([Wrapper.calls, len(mode.shape_env.guards)])]


def scopes_out_of_order():
    first, second, handed_over = (record_function(name).__enter__() for name in ("first", "second", "away"))
    first.__exit__(None, None, None)
    thread = threading.Thread(target=handed_over.__exit__, args=[None] * 3)
    thread.start()
    thread.join()
    result = torch.sin(batch())
    second.__exit__(None, None, None)
    return [result]


def failing():
    try:
        torch.mm(torch.ones(2, 3), torch.ones(2, 3))
    except RuntimeError:
        return [torch.sin(batch())]


def threads():
    models, results = [Model() for _ in range(4)], {}

    def work(index):
        with record_function("threads"), record_function(f"thread {index}"):
            for _ in range(10):
                results[index] = train(models[index])

    workers = [threading.Thread(target=work, args=[index]) for index in range(len(models))]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return [tensor for index in sorted(results) for tensor in results[index]]


def profiled():
    with torch.autograd.profiler.profile(record_shapes=True) as profile:
        results = train(Model())
    return [*results, torch.tensor([event.name == "aten::mm" for event in profile.function_events])]


def with_break(layer, x):
    torch._dynamo.graph_break()
    return layer(x)


def compiled():
    from torch._dynamo.utils import counters

    model = torch.compile(Model(with_break), backend="eager")
    results = train(model) + train(model)
    return [*results, torch.tensor([counters["frames"]["total"], counters["stats"]["unique_graphs"]])]


CASES = [
    *[training, recomputing, reentering, second_derivative, backward_on_another_thread, entered_by_forward],
    *[wrapped, addresses_reused, own_kernels, inputs, unusual_tensors, scopes_out_of_order, failing, threads],
    *[profiled, compiled],
]

computed = {}
for case in CASES:
    torch.manual_seed(0)
    with fake_cuda.Graph(fake_cuda.new_stream()).capture(), record_function(case.__name__):
        computed[case.__name__] = [tensor.tolist() for tensor in case()]
fake_cuda.synchronize()
print(json.dumps(computed))
