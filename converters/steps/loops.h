// Decides which of the levels at which a program repeats itself is the step.
#pragma once

#include "converters/steps/cycles.h"
#include "converters/steps/periods.h"

// One of cycles->regular, or NULL if no loop holds most of the GPU time. Reorders cycles->regular.
// preparations are the times at which the program loaded, autotuned or captured.
const struct tp_cycle *tp_choose_step_cycle(struct tp_cycles *cycles, const struct tp_periods *preparations);
