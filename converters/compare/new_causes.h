// Tells a change of the program from a slower host, when the host's part of a step has grown. docs/diff.md
// gives the method.
#pragma once

#include "converters/compare/run_steps.h"

enum {
    // What happens less often in a run may be chance.
    TP_FEWEST_RECURRENCES = 2,
};

// How much of that growth has a cause that before lacks. Both runs must have steps.
double tp_newly_caused_ns(const struct tp_workload_run *before, const struct tp_workload_run *after,
                          double growth_ns);
// The part that is new against every one of the runs.
double tp_newly_caused_since_ns(const struct tp_workload *workload, struct tp_run_set runs,
                                const struct tp_workload_run *after, double growth_ns);
