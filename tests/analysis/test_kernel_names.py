"""A printed kernel name is unique in its table, and selects its kernel."""

import pytest

from support.analysis import report, summarize
from support.command import tpagent
from support.traces import Trace

ELEMENTWISE = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::{0}<float, float, float, "
    "at::native::binary_internal::MulFunctor<float> >, std::array<char*, 2ul> >(int, at::native::{0}<float>)"
)
LAMBDA = (
    "void at::native::unrolled_elementwise_kernel<direct_copy_kernel_cuda(at::TensorIteratorBase&)::"
    "{{lambda()#{}}}::operator()() const::{{lambda(float)#1}}, std::array<char*, 2ul>, LoadWithCast<1> >(int)"
)
ATTENTION = (
    "cudnn_generated_fort_native_sdpa_sm90_flash_{}_wgmma_f16_knob_26_64x128x64_1x4x1_cga1x1x1_kernel0_0"
)
FUSED = (
    "triton_red_fused__to_copy_add_div_embedding_dense_backward_expand_mul_nll_loss_forward_pow_sum_view_{}"
)
OVERLOAD = "void lib::scale<float>(float const*, float*, long, long, long, long, long, long, long, {})"
NAMES = [
    *map(ELEMENTWISE.format, ["AUnaryFunctor", "BUnaryFunctor"]),
    *map(LAMBDA.format, [3, 4]),
    *map(ATTENTION.format, ["fprop", "bprop"]),
    *map(FUSED.format, [1, 11]),
    *map(OVERLOAD.format, ["int", "lib::Offsets<unsigned int>"]),
    "line\nbreak",
    "line\\nbreak",
    "名" * 60 + "前",
]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    with Trace(folder).process() as process:
        for index, name in enumerate(NAMES):
            process.launch(process.kernel(name), 100_000 - 1000 * index)
    return folder


def printed_names(source, columns):
    lines = tpagent("report", source, env={"COLUMNS": columns}).stdout.splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("Kernel ")) + 1
    return [line.split("  ")[0] for line in lines[first : first + len(NAMES)]]


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_each_printed_name_selects_just_its_kernel(trace, columns, tmp_path):
    source = summarize(tmp_path / "run.tps", trace) if columns == 80 else trace
    for name, printed in zip(NAMES, printed_names(source, columns), strict=True):
        assert [kernel["name"] for kernel in report(source, "--kernel", printed)["kernels"]] == [name], (
            printed
        )


def test_the_word_that_differs_is_shown_and_arguments_keep_their_order(trace):
    printed = printed_names(trace, 120)
    assert printed[0] == "vectorized_elementwise_kernel<AUnaryFunctor, float, MulFunctor, ...>"
    assert "_fprop" in printed[4] and "_bprop" in printed[5]
    narrow = printed_names(trace, 90)
    assert "fprop" in narrow[4] and "bprop" in narrow[5]
    assert narrow[6].endswith("_1") and narrow[7].endswith("_11")


def test_numbas_abi_tags_are_no_part_of_a_name(tmp_path):
    with Trace(tmp_path).process() as process:
        process.launch(process.kernel("_ZN8__main__5scaleB2v1B12cw51cXTLSUwvE5ArrayIfLi1EE"))
    assert [row["name"] for row in report(tmp_path, "--kernel", "scale")["kernels"]] == [
        "__main__::scale(Array<float, 1>)"
    ]
