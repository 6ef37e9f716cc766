// The arithmetic and the memory traffic that an operator or a Triton kernel needs, derived from its inputs.
// FLOPs are counted as torch.utils.flop_counter does: two for a multiply-add. Callable from any thread.
#pragma once

#include "converters/util/base.h"
#include "proto/trace.pb-c.h"

// 0 where the inputs do not tell.
struct tp_derived_work {
    double flops;
    // The part of flops that a causal mask lets a kernel skip.
    double masked_flops;
    // With each input read once and the result written once.
    double bytes;
};

struct tp_derived_work tp_operator_work(const char *name, const Tpagent__Arguments *inputs);
// Such as a paged cache's block table, the lengths of padded sequences or the rows of a gather. The text
// begins with a tensor's type.
bool tp_may_hold_indices(const char *type);
// The sizes of a Triton kernel's tensors, or 0 if indices choose what it touches of them. There must be a
// value for each parameter.
double tp_triton_tensor_bytes(const Tpagent__TritonFacts *triton, const Tpagent__Arguments *arguments);

struct tp_tensor_list {
    double length;
    double elements;
    double bytes;
};

// Zeros unless the value is a list of tensors.
struct tp_tensor_list tp_tensor_list_of(const Tpagent__Value *value);
