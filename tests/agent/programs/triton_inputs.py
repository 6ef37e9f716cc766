"""Launches for the tensors collector. Saves what each tensor held before its launch in the file argv[1]."""

import sys

import fake_cuda
import fake_triton
import triton_kernels as kernels

# isort: split
import torch
from triton.tools.tensor_descriptor import TensorDescriptor

torch.manual_seed(0)
base = torch.randn(40, 3000) * 3 + 1
dtypes = "float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int32 int16 int8 bool"
tensors = {name: base.to(getattr(torch, name)) for name in dtypes.split()} | {
    "uint8": base.abs().to(torch.uint8),
    "transposed": base.T,
    "sliced": base.view(4, 10, 3000)[1:, ::3, 5:2000:7],
    "expanded": base[0, :50].expand(6, 50),
    "far_from_zero": base.double() + 1e9,
    "subnormal": (base * 1e-6).half(),
    "single": base[3, 4],
    "infinite": torch.tensor([1, torch.inf]),
    "large": torch.arange(5 << 19, dtype=torch.int32),
    "empty": base[:0],
}
for tensor in tensors.values():
    kernels.takes[(1,)](tensor, None)
torch.save(tensors, sys.argv[1])

counter = torch.zeros(16)
for _ in range(30):
    kernels.fill[(1,)](counter, 2.5)
    counter += 1
kernels.tuned[(1,)](counter, 5)
kernels.described[(1,)](TensorDescriptor.from_tensor(torch.full((64, 64), 7.0), [8, 32]), counter, 3)

stream = fake_cuda.new_stream()
fake_triton.use_stream(stream)
graph = fake_cuda.Graph(stream)
with graph.capture():
    kernels.with_helper[(1,)](counter, 16)
graph.replay()
fake_cuda.synchronize()
