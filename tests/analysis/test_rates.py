"""Which limit a call is judged by, and that no share of a peak is over 100%."""

import re
from pathlib import Path

import pytest

from support import LLAMA
from support.analysis import report
from support.command import tpagent
from support.scopes import module, operator
from support.traces import Trace, tensor

BANDWIDTH, PEAK = 3.35e12, 989e12
WIDTH = 4096
STEP_NS = 1_000_000


def product(rows):
    return operator("aten::mm", tensor([rows, WIDTH], "bfloat16"), tensor([WIDTH, WIDTH], "bfloat16"))


def product_bytes(rows):
    return 2 * (2 * rows * WIDTH + WIDTH * WIDTH)


def negation(megabytes):
    return operator("aten::neg", tensor([megabytes * 10**6 // 8]))


def record(folder, *calls, gpu="NVIDIA H100 80GB HBM3"):
    """One run for each pair of an operator and a time."""
    with Trace(folder).process(gpu=gpu) as process:
        process.sample_operators(True)
        for scope, ns in calls:
            process.launch(process.kernel("device_kernel"), ns, scopes=[scope])
    return folder


def record_steps(folder, sampled, usual):
    """Steps with one call each, of which the first is for those that are sampled for operators."""
    with Trace(folder).process(gpu="NVIDIA H100 80GB HBM3") as process:
        kernel = process.kernel("gemm")
        for step in range(40):
            is_sampled = step in (10, 20)
            scope, ns = sampled if is_sampled else usual
            start = process.now_ns
            process.sample_operators(is_sampled)
            process.launch(kernel, ns, scopes=[module("head", "Linear"), scope] if is_sampled else [])
            process.now_ns = start + max(STEP_NS, ns + 10_000)
            process.step_mark("call", start, key="block")
    return folder


def row_of(folder):
    (row,) = report(folder, "--by", "op")["rows"]
    return row


def test_a_product_of_few_rows_is_judged_by_memory_everywhere(tmp_path):
    row = row_of(record(tmp_path, (product(8), 20_000)))
    per_s = product_bytes(8) / 20e-6
    assert row["rate"] == pytest.approx(
        {"limit": "memory", "per_s": per_s, "of_peak": per_s / BANDWIDTH, "cached": False}
    )
    assert row["derived"]["flops_per_s"] == pytest.approx(2 * 8 * WIDTH**2 / 20e-6)
    assert re.search(r"aten::mm .* 1.68 TB/s +50%", tpagent("report", tmp_path, "--by", "op").stdout)
    assert "It moves 1.68 TB/s, derived from shapes: 50%" in tpagent("kernel", tmp_path, "device_*").stdout


def test_a_row_has_the_rate_of_the_calls_with_its_main_limit(tmp_path):
    rate = row_of(record(tmp_path, (product(8192), 400_000), (product(8), 100_000)))["rate"]
    assert (rate["limit"], rate["of_peak"]) == (
        "arithmetic",
        pytest.approx(2 * 8192 * WIDTH**2 / 400e-6 / PEAK),
    )


def test_without_a_peak_a_product_has_flops_and_no_share(tmp_path):
    rate = row_of(record(tmp_path, (product(8), 20_000), gpu="NVIDIA Future"))["rate"]
    assert (rate["limit"], rate["of_peak"]) == ("arithmetic", None)


def test_a_rate_that_the_cache_explains_has_no_share(tmp_path):
    row = row_of(record(tmp_path, (negation(40), 10_000)))
    assert row["rate"] == {"limit": "memory", "per_s": 4e12, "of_peak": None, "cached": True}
    assert "bytes_of_peak" not in row["derived"]
    assert re.search(r"4.00 TB/s +L2 cache", tpagent("report", tmp_path, "--by", "op").stdout)
    assert "L2 cache held" in tpagent("kernel", tmp_path, "device_*").stdout


@pytest.mark.parametrize(
    "call",
    [(negation(80), 20_000), (negation(40), 4000), (product(8192), 250_000)],
    ids=["too large for the cache", "too fast for the cache", "over the peak of arithmetic"],
)
def test_a_rate_that_cannot_be_true_is_left_out(tmp_path, call):
    row = row_of(record(tmp_path, call))
    assert row["rate"] is None
    assert not [key for key in row["derived"] if key.endswith(("_per_s", "_of_peak"))]


def test_a_released_summary_has_no_bytes_for_a_kernel_that_indexes():
    """Each kernel was given a cache of 40 MB, which paged read through a table."""
    rows = report(Path(__file__).parents[1] / "data/paged-07db630.tps", "--by", "op")["rows"]
    rates = {part["name"]: part["rate"] and part["rate"]["per_s"] for row in rows for part in row["kernels"]}
    assert rates == {"paged": None, "whole": 2e12}


def test_an_operators_kernels_share_its_work_but_not_that_of_each_other(tmp_path):
    row, table = tensor([250_000]), tensor([64], "int32")
    with Trace(tmp_path).process(gpu="NVIDIA H100 80GB HBM3") as process:
        process.sample_operators(True)
        paged = process.triton_kernel("paged", parameters=["cache", "table"])
        combine = process.triton_kernel("combine", parameters=["x"])
        process.launch(paged, 9000, args=[row, table], scopes=[operator("server::attend", row)])
        process.launch(combine, 1000, args=[row], scopes=[operator("server::attend", row)])
        process.launch(
            process.triton_kernel("negate", parameters=["x"]), 4000, args=[row], scopes=[negation(8)]
        )
    rows = report(tmp_path, "--by", "op")["rows"]
    rates = {part["name"]: part["rate"] and part["rate"]["per_s"] for row in rows for part in row["kernels"]}
    assert rates == {"paged": None, "combine": 1e12, "negate": 2e12}


@pytest.mark.parametrize(
    ("sampled", "line"),
    [
        ((product(8), 20_000),
         "It moves 33.7 MB, derived from shapes: 33.7 GB/s, 1% of the GPU's published memory bandwidth"),
        ((product(8192), 400_000),
         "It does 275 GFLOP, derived from shapes: 275 TFLOP/s, 28% of the GPU's published peak"),
        ((product(65536), 3_000_000), "It does 2.20 TFLOP, derived from shapes: no rate"),
    ],
)  # fmt: skip
def test_a_step_is_judged_by_the_limit_of_its_products(tmp_path, sampled, line):
    assert line in tpagent("report", record_steps(tmp_path, sampled, (None, 20_000))).stdout


def test_a_diff_gives_the_bandwidth_of_products_that_memory_limits(tmp_path):
    runs = [record_steps(tmp_path / str(ns), (product(8), ns), (None, ns)) for ns in (1_000_000, 2_000_000)]
    assert "33.7 -> 16.8 GB/s" in tpagent("diff", *runs).stdout


@pytest.mark.parametrize("view", ["op", "module", "kind", "phase", "line"])
def test_no_share_of_a_real_recording_is_over_its_peak(view):
    text = tpagent("report", LLAMA / "before", "--by", view, "--top", "0", "--json").stdout
    assert 0.7 < max(map(float, re.findall(r'of_peak": ?([\d.e+-]+)', text))) <= 1
