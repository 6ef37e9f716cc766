// Says how the inputs of the same operators at the same places differ between two runs: in size, type or
// layout.
#pragma once

#include "converters/compare/cost.h"
#include "converters/findings/explanation.h"

// Adds details to the finding, if inputs changed for operators whose time matters among these costs.
void tp_describe_input_changes(struct tp_diff_finding *finding, const struct tp_costs *costs,
                               double direction);
