// A program repeats itself at several levels: layers within steps, and steps within requests or epochs. This
// decides which of them is the step.
#pragma once

#include "converters/steps/beats.h"
#include "converters/steps/periods.h"

// One of beats->regular, or NULL if no loop holds most of the GPU time. Reorders beats->regular.
// preparations are the times at which the program loaded, autotuned or captured.
const struct tp_beat *tp_choose_step_beat(struct tp_beats *beats, const struct tp_periods *preparations);
