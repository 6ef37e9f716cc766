// Says what became of the kernels of one part of a program.
#pragma once

#include "converters/compare/cost.h"
#include "converters/findings/explanation.h"

// Adds details to the finding, and sets its track.
void tp_describe_kernel_changes(struct tp_diff_finding *finding, const struct tp_costs *costs,
                                const struct tp_explanation *explanation);
