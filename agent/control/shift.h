// Notices that the step time has moved to another level. A pure function of the batches given to it.
#pragma once

#include "agent/core/step_clock.h"

enum {
    TP_SHIFT_BATCHES = 8,
};

// A zeroed one knows no level.
struct tp_shift {
    struct tp_step_count batch_start;
    // The mean step of the latest batches that kept to the level.
    uint64_t usual_ns[TP_SHIFT_BATCHES];
    unsigned usual_count;
    // The last batch was slower (1) or faster (-1) than the level.
    int strayed;
};

// Ends a batch, if it has enough steps. True if it is the second in a row to stray the same way; the level is
// then learnt anew.
bool tp_shift_observe(struct tp_shift *shift, struct tp_step_count steps);
// The steps since the last batch were disturbed.
void tp_shift_skip(struct tp_shift *shift);
