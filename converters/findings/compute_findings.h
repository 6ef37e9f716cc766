// Findings about the work that a program gives the GPU.
#pragma once

#include "converters/findings/explanation.h"

// Where kernels took more or less time, by effect_ns in all, and what changed there.
void tp_find_compute_changes(struct tp_explanation *explanation, double effect_ns);
// Adds details to a finding about the number of launches: where the added or saved ones are.
void tp_describe_launch_changes(struct tp_explanation *explanation, struct tp_diff_finding *finding);
// Adds a finding if only one of the runs recomputes its forward pass.
void tp_find_recomputation(struct tp_explanation *explanation);
