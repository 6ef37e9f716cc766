// Compares runs of a workload: what changed, by how much, whether that is beyond noise, and why.
#pragma once

#include "converters/compare/job_change.h"

// By enum tp_judge. Ends with NULL.
extern const char *const tp_judge_names[];

struct tp_comparison {
    // Why the runs cannot be compared, or NULL. Nothing is a regression then.
    const char *refusal;
    enum tp_verdict verdict;
    double threshold;
    // Whether the verdict goes by step, which is otherwise all zero. A kernel is then a regression only if
    // the step is.
    bool by_step;
    struct tp_step_change step;
    // Only where the workload was measured for that judge, whose verdict then overrules the others.
    struct tp_job_change job;
    struct tp_change total;
    // If the step passes, the largest of the changes that would have failed, or NULL.
    const struct tp_change *passed_over;
    // The kernels that changed beyond noise, appeared or vanished, by falling size of effect.
    TP_ARRAY(struct tp_change) changes;
    size_t unchanged_count;
};

// Why two runs that each have no problem cannot be compared, for the caller to free, or NULL.
char *tp_run_mismatch(const struct tp_workload_run *before, const struct tp_workload_run *after);

// Goes by the step where all the runs have steps. threshold is a fraction. Without a baseline there is
// at most a refusal. The runs of repeats are of one commit: their steps are judged together, and the kernels
// of the newest.
struct tp_comparison tp_compare(const struct tp_workload *workload, struct tp_run_set before,
                                struct tp_run_set repeats, double threshold);
void tp_comparison_release(struct tp_comparison *comparison);
