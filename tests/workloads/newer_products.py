"""Scaled and grouped products and flex_attention, in sizes that test_gpu_operators.py knows."""

import torch
from torch.nn import functional
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

GROUPS, M, K, N = 4, 256, 512, 128
torch.set_default_device("cuda")
left = torch.randn(GROUPS, M, K).bfloat16()
right = torch.randn(GROUPS, N, K).bfloat16().transpose(1, 2)
offsets = torch.arange(1, GROUPS + 1, dtype=torch.int32) * (M // 2)
left8, right8 = left[0].to(torch.float8_e4m3fn), right[0].to(torch.float8_e4m3fn)
scaling = (torch.ones(1), functional.ScalingType.TensorWise)
query = torch.randn(2, 4, 1024, 64).bfloat16()
mask = create_block_mask(lambda batch, head, row, column: row >= column, None, None, 1024, 1024)
attend = torch.compile(flex_attention)
attend(query, query + 1, query + 2, block_mask=mask)

weight = torch.nn.Parameter(torch.ones(1))
weight.grad = torch.ones(1)
optimizer = torch.optim.SGD([weight])
for _ in range(16):
    torch._grouped_mm(left, right)
    torch._grouped_mm(left.flatten(0, 1), right, offs=offsets)
    functional.scaled_mm(left8, right8, *scaling, *scaling, output_dtype=torch.bfloat16)
    attend(query, query + 1, query + 2, block_mask=mask)
    optimizer.step()
torch.cuda.synchronize()
