// The arithmetic and the memory traffic that an operator or a Triton kernel needs, derived from its inputs.
// FLOPs are counted as torch.utils.flop_counter does: two for a multiply-add. Callable from any thread.
#pragma once

#include "converters/trace/entries.h"

// 0 where the inputs do not tell.
struct tp_derived_work {
    double flops;
    // The part of flops that a causal mask lets a kernel skip.
    double masked_flops;
    double bytes;
};

// inputs may be NULL.
struct tp_derived_work tp_operator_work(const char *name, const struct tp_arguments *inputs);
// The sizes of a Triton kernel's tensors. kernel and arguments may be NULL.
double tp_triton_bytes(const struct tp_kernel *kernel, const struct tp_arguments *arguments);

struct tp_tensor_list {
    double length;
    double elements;
    double bytes;
};

// Zeros unless the value is a list of tensors.
struct tp_tensor_list tp_tensor_list_of(const Tpagent__Value *value);
