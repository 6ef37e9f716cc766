"""The FLOPs and bytes that are derived from an operator's inputs, and those that cannot be."""

import json

import pytest

from support.analysis import report
from support.scopes import operator
from support.traces import Trace, tensor

GROUPS, M, K, N = 4, 256, 512, 128
MM = operator("aten::mm", tensor([M, K]), tensor([K, N]))
SCALES = [{"json": json.dumps({"type": "tensors", "length": 1, "numel": 1, "bytes": 4})}, (0,), ()] * 2
OFFSETS = tensor([GROUPS], "int32")
FLOAT8, FLOAT4 = "float8_e4m3fn", "float4_e2m1fn_x2"


def figures(tmp_path, *launches):
    """Each launch is a scope, or a Triton kernel's name and parameters."""
    trace = Trace(tmp_path / "trace")
    with trace.process() as process:
        process.sample_operators(True)
        for launch in launches:
            if isinstance(launch, dict):
                process.launch(process.kernel("device_kernel"), 100_000, scopes=[launch])
            else:
                kernel = process.triton_kernel(launch[0], parameters=launch[1])
                process.launch(kernel, 100_000, args=[tensor([M])] * len(launch[1]))
    totals = report(trace.folder)["operators"]
    return totals["derived"] | {"flops_incomplete": totals["flops_incomplete"]}


@pytest.mark.parametrize(
    ("name", "dtype", "batch", "rest", "products"),
    [
        ("_scaled_mm_v2", FLOAT8, [], [*SCALES, None, 15, (), False], 1),
        ("_scaled_mm_v2", FLOAT4, [], [*SCALES, None, 15, (1, 0), False], 2),
        ("_scaled_mm", FLOAT4, [], [tensor([1]), tensor([1])], 2),
        ("_grouped_mm", "bfloat16", [GROUPS], [None, None, None], GROUPS),
        ("_scaled_grouped_mm", FLOAT8, [GROUPS], [tensor([GROUPS, M]), tensor([GROUPS, N]), None], GROUPS),
        ("_scaled_grouped_mm_v2", FLOAT8, [GROUPS], [*SCALES, None, None, 15, (), False], GROUPS),
    ],
)
def test_scaled_and_grouped_products_have_flops(tmp_path, name, dtype, batch, rest, products):
    operands = tensor([*batch, M, K], dtype), tensor([*batch, K, N], dtype)
    found = figures(tmp_path, operator(f"aten::{name}", *operands, *rest))
    assert (found["flops"], found["flops_incomplete"]) == (2 * M * K * N * products, False)


@pytest.mark.parametrize(
    "unknown",
    [
        operator("aten::_grouped_mm", tensor([M, K]), tensor([GROUPS, K, N]), OFFSETS),
        operator("aten::_grouped_mm", tensor([GROUPS, M, K]), tensor([K, N]), OFFSETS),
        operator("aten::_grouped_mm", tensor([M, K]), tensor([K, N]), OFFSETS),
        operator("aten::_scaled_grouped_mm_v2", tensor([M, K]), tensor([GROUPS, K, N]), *SCALES, OFFSETS),
        operator("aten::_scaled_mm_v2", tensor([M, K]), tensor([N, K]), *SCALES, None, 15, (1, 1), False),
        ("triton_tem_fused_flex_attention_0", ["arg_Q", "arg_K", "arg_V", "arg_KV_IDX"]),
        ("triton_tem_fused_zeros_1", ["arg_Q", "arg_K", "arg_V", "arg_DO", "arg_KV_IDX"]),
        ("triton_tem_fused__grouped_mm_0", ["arg_a_ptr", "arg_b_ptr", "arg_offsets_ptr"]),
    ],
)
def test_work_that_offsets_or_a_mask_decide_makes_the_total_a_lower_bound(tmp_path, unknown):
    found = figures(tmp_path, MM, unknown)
    assert (found["flops"], found["flops_incomplete"]) == (2 * M * K * N, True)
    assert "bytes" not in found


def test_another_triton_kernel_has_bytes_and_leaves_the_total_whole(tmp_path):
    found = figures(tmp_path, MM, ("triton_poi_fused_add_0", ["in_ptr0", "out_ptr0"]))
    assert (found["bytes"], found["flops_incomplete"]) == (2 * M * 4, False)
