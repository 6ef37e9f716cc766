// What diff says of each run of a history.
#pragma once

#include "converters/pages/dashboard/trend.h"

// Returns one verdict for each run, for the caller to free. Whether a kernel's change is a regression also
// depends on the other kernels and on the step, so this corrects the changes in kernels, which is indexed by
// track, and in total.
struct tp_run_verdict *tp_judge_runs(const struct tp_workload *workload, struct tp_trend *kernels,
                                     struct tp_trend *total, double threshold);
