// The kernels of two runs as costs: with their operators where both runs have them, else with their stacks.
#pragma once

#include "converters/compare/cost.h"
#include "converters/findings/explanation.h"

// Without communication kernels. The caller frees the rows.
struct tp_costs tp_kernel_costs(const struct tp_explanation *explanation, bool with_operators);
// Whether the operators' rows of the two runs cover the same stage of the program.
bool tp_have_operators(const struct tp_explanation *explanation);
