// The one definition of a step's time on a GPU, and of what it counts towards.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/trace/events.h"
#include "converters/trace/trace.h"

struct tp_step_time {
    bool known;
    // The sum of its ledger, or between windows the time from its mark to the next.
    uint64_t ns;
    // Both are those of its kind.
    bool in_step_time;
    bool in_ledger;
};

// ledger is NULL unless the GPU's work in and around the step is known.
struct tp_step_time tp_time_step(const struct tp_steps *steps, const struct tp_step *step,
                                 const struct tp_step_ledger *ledger);

// A key with only the dimensions of that kind. Without steps it is empty.
struct tp_key tp_kind_key(struct tp_names *names, const struct tp_steps *steps, size_t kind);

// Whether --from and --to keep all of the step.
bool tp_selects_step(const struct tp_selection *selection, const struct tp_process *process,
                     const struct tp_step *step);
