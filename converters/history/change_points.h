// Finds where the runs of a series changed, and stayed so. Unlike a verdict, this looks at later runs too.
#pragma once

#include "converters/history/levels.h"

struct tp_run_period {
    // Indices into tp_workload.runs.
    size_t first;
    size_t last;
    // step.change is the change that began it, of kind TP_CHANGE_NONE for the first period of a series.
    struct tp_step_change step;
    // The last good run: the one before first, or the baseline's last if the change was gradual.
    size_t previous;
    // No single run stood out from those just before it.
    bool gradual;
    // Later runs went back to the time before the change.
    bool undone;
    // The usual time of its runs, where they have steps or it is a kernel's.
    struct tp_band band;
};

typedef TP_ARRAY(struct tp_run_period) tp_run_periods;

// Appends the periods of the series that has the run start, from that run on. They are of its runs with
// steps, or else of all its runs, by their kernels.
void tp_find_periods(tp_run_periods *periods, const struct tp_workload *workload,
                     const struct tp_judgement *judgements, size_t start, bool by_step, double threshold);
