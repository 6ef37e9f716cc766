// What kind of work a kernel does, and whether on a slow path, by its name and its operator's. Callable from
// any thread.
#pragma once

#include "converters/util/base.h"

enum tp_work_kind {
    TP_KIND_OTHER,
    TP_KIND_GEMM,
    TP_KIND_ATTENTION,
    TP_KIND_CONVOLUTION,
    TP_KIND_NORMALIZATION,
    TP_KIND_ELEMENTWISE,
    TP_KIND_REDUCTION,
    TP_KIND_COMMUNICATION,
};

enum {
    TP_WORK_KINDS = TP_KIND_COMMUNICATION + 1,
};

extern const char *const tp_work_kind_names[TP_WORK_KINDS];

// By the innermost operator, else by the kernel's name. All within an attention operator is attention. Each
// may be NULL.
enum tp_work_kind tp_work_kind(const char *outer, const char *operator_name, const char *kernel);
// Whether it is work of the kinds that have FLOPs, known or not.
bool tp_multiplies_matrices(const char *operator_name, const char *kernel);
// Whether an operator's whole work is a copy. Others copy or clear something for a kernel of theirs.
bool tp_only_copies(const char *operator_name);

// PyTorch's attention. It took the math back end if the second operator ran within it.
#define TP_ATTENTION_OPERATOR "aten::scaled_dot_product_attention"
#define TP_MATH_ATTENTION_PRODUCT "aten::bmm"

// Both are for the kernel of a matrix product or a convolution.
bool tp_is_off_tensor_cores(const char *kernel);
bool tp_is_misaligned(const char *kernel);
// Without PyTorch's own namespace.
const char *tp_bare_operator(const char *name);
