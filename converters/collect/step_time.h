// The one definition of a step's time on a GPU, and of what it counts towards.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/trace/trace.h"

struct tp_step_time {
    bool known;
    // The sum of its ledger, or between windows the time from its mark to the next.
    uint64_t ns;
    bool in_step_time;
    bool in_ledger;
    bool is_outlier;
};

// ledger is NULL unless the GPU's work in and around the step is known.
struct tp_step_time tp_time_step(const struct tp_steps *steps, const struct tp_step *step,
                                 const struct tp_step_ledger *ledger);

// Whether --from and --to keep all of the step.
bool tp_selects_step(const struct tp_selection *selection, const struct tp_process *process,
                     const struct tp_step *step);
