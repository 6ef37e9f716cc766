// Copies an operator's inputs, which are gone by the time that it launches a kernel.
#pragma once

#include "agent/context/torch/libtorch.h"
#include "agent/core/bytes.h"

// Appends TP_ARGUMENTS_VALUES and the values, or nothing where there are none or very many.
void tp_torch_append_inputs(struct tp_bytes *out, struct tp_torch_values inputs);
