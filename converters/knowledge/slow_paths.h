// What the names of kernels and operators tell about slow paths in PyTorch and its libraries.
#pragma once

#include "converters/util/base.h"

// PyTorch's attention. It took the math back end if the second operator ran within it.
#define TP_ATTENTION_OPERATOR "aten::scaled_dot_product_attention"
#define TP_MATH_ATTENTION_PRODUCT "aten::bmm"

// Both are for the kernel of a matrix product or a convolution.
bool tp_is_off_tensor_cores(const char *kernel);
bool tp_is_misaligned(const char *kernel);
// Without PyTorch's own namespace.
const char *tp_bare_operator(const char *name);
