"""Tensors inside wrappers and containers, and kernels whose source is in no file."""

import collections
import dataclasses
import linecache

import fake_cuda
import triton_kernels as kernels

# isort: split
import torch
import triton
import triton.language as tl

out = torch.zeros(64)
numbers, touched = {}, []


def launch(scenario, value):
    kernels.takes[(1,)](value, out)
    numbers[scenario] = fake_cuda.get_value("runs") - 1


class Layout:
    name = None

    def __init__(self, shape):
        self.initial_shape = shape


@dataclasses.dataclass
class Storage:
    data: torch.Tensor
    layout: Layout


@dataclasses.dataclass
class Tensor:
    storage: Storage
    dtype: torch.dtype
    shape: list
    shape_max: list

    def data_ptr(self):
        return self.storage.data.data_ptr()


for kind in (Layout, Storage, Tensor):
    kind.__module__ = "triton_kernels.tensor"
wrapped = Tensor(Storage(torch.zeros(3, 10), Layout((3, 10))), torch.float32, [3, 10], [4, 10])
kernels.launch("library", kernels.takes, wrapped, out)
launch("reinterpreted", triton.reinterpret(torch.zeros(9, 2, dtype=torch.int16).T, tl.float16))


class Quantised:
    __slots__ = ("__dict__", "unset", "weights")
    dtype = torch.int8

    def __init__(self):
        self.weights = torch.zeros(8, 16, dtype=torch.int8)
        self.scales = {"rows": [torch.zeros(8)], "owner": self}
        self.vocabulary = [list(range(100))] * 10000

    def data_ptr(self):
        return self.weights.data_ptr()

    @property
    def shape(self):
        touched.append("shape")


launch("own", Quantised())

Pair = collections.namedtuple("Pair", "left right")
launch("nested", (3, ((((torch.zeros(2, 5),), 7),), Pair(wrapped, torch.zeros(11)))))
launch("many", tuple(torch.zeros(size) for size in range(1, 61)))
launch("too_many", (out.view([1] * 30 + [64]),) * 60)

names = {"__name__": "__main__", "triton": triton, "tl": tl, "out": out}
cells = [
    "@triton.jit\ndef tripled(value):\n    return value * 3\n",
    "def make():\n    @triton.jit\n    def in_cell(out):\n        tl.store(out, tripled(1))\n"
    "    return in_cell\n",
    "make()[(1,)](out)\n",
]
for number, text in enumerate(cells):
    path = f"<ipython-input-{number}-5e1f>"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    exec(compile(text, path, "exec"), names)

kernels.finish(numbers=numbers, touched=touched, cells=cells)
