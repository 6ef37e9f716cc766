"""Inductor tries its templates against cuBLAS, and padding, and the result runs five times."""

import torch


@torch.compile(mode="max-autotune-no-cudagraphs")
def project(x, weight):
    return (x @ weight).softmax(-1)


torch._inductor.config.max_autotune_gemm_backends = "ATEN,TRITON"
torch._inductor.config.test_configs.max_mm_configs = 2
x, weight = (torch.ones(shape, dtype=torch.half).cuda() for shape in [(2048, 1027), (1027, 2051)])
with torch.cuda.nvtx.range("first"):
    project(x, weight)
with torch.cuda.nvtx.range("steady"):
    for _ in range(4):
        project(x, weight)
torch.cuda.synchronize()
