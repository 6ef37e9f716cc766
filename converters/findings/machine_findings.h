// Findings about the GPU itself: a lower clock, or other processes on it.
#pragma once

#include "converters/findings/explanation.h"

// Adds a finding if the GPU's state explains most of effect_ns. compute_ns is the old run's. Returns true if,
// besides, the program asked for the same work, so that nothing in it need be blamed.
bool tp_find_machine_changes(struct tp_explanation *explanation, double effect_ns, double compute_ns);
