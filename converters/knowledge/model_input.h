// Which of an operator's inputs is the data that a model works on, and no weight. Callable from any thread.
#pragma once

#include "proto/trace.pb-c.h"

// NULL unless the operator is one with which models begin.
const Tpagent__Tensor *tp_data_input(const char *name, const Tpagent__Arguments *inputs);
// How many samples such an input holds, or 0 if its shape does not tell.
uint32_t tp_samples_in(const char *name, const Tpagent__Tensor *input);
