"""The FLOPs and bytes that are derived from an operator's inputs, and those that cannot be."""

import json

import pytest

from support.analysis import report
from support.scopes import operator
from support.traces import Trace, tensor

GROUPS, M, K, N = 4, 256, 512, 128
MM = operator("aten::mm", tensor([M, K]), tensor([K, N]))
SCALES = [{"json": json.dumps({"type": "tensors", "length": 1, "numel": 1, "bytes": 4})}, (0,), ()] * 2
MM_BYTES = 4 * (M * K + K * N + M * N)
ROW = tensor([M])
OFFSETS = tensor([GROUPS], "int32")
FLOAT8, FLOAT4 = "float8_e4m3fn", "float4_e2m1fn_x2"


def figures(tmp_path, *launches):
    """Each launch is a scope, or a Triton kernel's name, arguments and perhaps source."""
    trace = Trace(tmp_path / "trace")
    with trace.process() as process:
        process.sample_operators(True)
        for launch in launches:
            if isinstance(launch, dict):
                process.launch(process.kernel("device_kernel"), 100_000, scopes=[launch])
            else:
                kernel = process.triton_kernel(launch[0], parameters=launch[1], source="".join(launch[2:]))
                process.launch(kernel, 100_000, args=list(launch[1].values()))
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
        ("triton_tem_fused_flex_attention_0", {"arg_Q": ROW, "arg_K": ROW, "arg_KV_IDX": OFFSETS}),
        ("triton_tem_fused_zeros_1", {"arg_Q": ROW, "arg_DO": ROW, "arg_KV_IDX": OFFSETS}),
        ("triton_tem_fused__grouped_mm_0", {"arg_a_ptr": ROW, "arg_offsets_ptr": OFFSETS}),
    ],
)
def test_work_that_offsets_or_a_mask_decide_makes_the_total_a_lower_bound(tmp_path, unknown):
    found = figures(tmp_path, MM, unknown)
    assert (found["flops"], found["flops_incomplete"]) == (2 * M * K * N, True)
    assert found["bytes"] == MM_BYTES


def test_another_triton_kernel_has_bytes_and_leaves_the_total_whole(tmp_path):
    found = figures(tmp_path, MM, ("triton_poi_fused_add_0", {"in_ptr0": ROW, "out_ptr0": ROW}))
    assert (found["bytes"], found["flops_incomplete"]) == (MM_BYTES + 2 * M * 4, False)


@pytest.mark.parametrize(
    ("name", "source", "known"),
    [
        (
            "triton_poi_fused_0",
            "tmp0 = tl.load(in_ptr0 + (x0), xmask)\ntl.store(out_ptr0 + (x0), tmp0)",
            True,
        ),
        ("triton_red_fused_0", "tl.load(in_ptr0 + (x0 // 4), tmp3 & xmask)", True),
        ("triton_poi_fused_0", "tl.load(in_ptr0 + (x1))\ntl.load(in_ptr1 + ((x0 % 64) + 128*tmp4))", False),
        ("triton_poi_fused_0", "tl.load(in_ptr0 + (x0))\ntl.atomic_add(out_ptr0 + (tmp2), tmp3)", False),
        ("triton_poi_fused_0", "tl.load(in_ptr0 + (tmp", False),
        ("triton_poi_fused_0", "pass", False),
        ("paged_attention", "tl.load(cache_ptr + (block * size))", False),
    ],
)
def test_a_triton_kernel_with_integers_has_bytes_only_if_they_choose_no_address(
    tmp_path, name, source, known
):
    found = figures(tmp_path, MM, (name, {"in_ptr0": OFFSETS, "out_ptr0": ROW}, source))
    assert found["bytes"] - MM_BYTES == (4 * (GROUPS + M) if known else 0)


def convolution(image, weight, stride=1, padding=0, transposed=False, groups=1):
    return [tensor(image), tensor(weight), None, (stride,), (padding,), (1,), transposed, (0,), groups]


GRADIENT = tensor([2, 6, 8, 8])


@pytest.mark.parametrize(
    ("name", "inputs", "flops", "elements"),
    [
        ("addmm", [tensor([N]), tensor([M, K]), tensor([K, N])], 2 * M * K * N, N + M * K + K * N + M * N),
        ("mv", [tensor([M, K]), tensor([K])], 2 * M * K, M * K + K + M),
        # All of the batch share the right operand.
        ("bmm", [tensor([3, M, K]), tensor([3, K, N], stride=[0, N, 1])], 6 * M * K * N,
         3 * M * K + K * N + 3 * M * N),
        ("convolution", convolution([2, 4, 8, 8], [6, 4, 3, 3], padding=1), 2 * 128 * 216, 512 + 216 + 768),
        # It skips three of four places.
        ("convolution", convolution([2, 4, 8, 8], [6, 4, 1, 1], stride=2), 2 * 32 * 24, 128 + 24 + 192),
        ("convolution", convolution([2, 4, 8, 8], [4, 3, 2, 2], stride=2, transposed=True, groups=2),
         2 * 128 * 48, 512 + 48 + 2 * 6 * 16 * 16),
        ("convolution_backward", [GRADIENT, *convolution([2, 4, 8, 8], [6, 4, 3, 3], padding=1), (1, 1, 0)],
         4 * 128 * 216, 768 + 2 * (512 + 216)),
        # Windows of 100 that overlap in 1,099 elements.
        ("neg", [tensor([1000, 100], stride=[1, 1])], 0, 1099 + 100_000),
    ],
)  # fmt: skip
def test_each_input_is_read_once_and_the_result_is_written_once(tmp_path, name, inputs, flops, elements):
    found = figures(tmp_path, operator(f"aten::{name}", *inputs))
    assert (found.get("flops", 0), found["bytes"]) == (flops, 4 * elements)


@pytest.mark.parametrize(
    ("back_end", "queries", "keys", "pairs", "keys_read"),
    [
        ("flash", 4, 4, 10, 4),
        ("flash", 2, 10, 9 + 10, 10),
        ("efficient", 2, 10, 1 + 2, 2),
        ("efficient", 4, 2, 1 + 2 + 2 + 2, 2),
    ],
)
def test_a_causal_mask_saves_what_it_hides(tmp_path, back_end, queries, keys, pairs, keys_read):
    options = [0.0, True] if back_end == "flash" else [None, False, 0.0, True]
    inputs = [tensor([1, 1, length, 64]) for length in (queries, keys, keys)]
    found = figures(tmp_path, operator(f"aten::_scaled_dot_product_{back_end}_attention", *inputs, *options))
    assert found["flops"] - found["masked_flops"] == pytest.approx(4 * 64 * pairs)
    assert found["bytes"] == pytest.approx(4 * 64 * 2 * (queries + keys_read))
