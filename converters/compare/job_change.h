// Judges whether some runs' whole jobs take longer than a baseline's, for the same work. docs/diff.md gives
// the method.
#pragma once

#include "converters/compare/step_change.h"

// The longer of two equal runs' host times may be this many times the shorter. Recordings of trainers on one
// host had start-ups of up to 1.32 times each other's.
#define TP_HOST_ALLOWANCE 1.35

// Times are for the baseline's work.
struct tp_part_change {
    double ns[TP_SIDES];
    // The 95% interval of their difference.
    double low_ns;
    double high_ns;
    // NONE unless it moved beyond noise, and by enough to matter to the job.
    enum tp_change_kind kind;
    // What the newest run's time in it was multiplied by.
    double scale;
};

struct tp_job_change {
    // Why the jobs cannot be compared, or NULL. All else is then zero.
    const char *refusal;
    enum tp_verdict verdict;
    // The run of the baseline whose work all times are for.
    size_t reference;
    // How many times the newest run's work that is. With by_size, it is measured in the time that the newest
    // run takes for steps of those sizes.
    double work;
    bool by_size;
    // Otherwise the time before CUDA started is left out, since some run does not know it.
    bool from_process_start;
    // The interval goes by the spread between the baseline's runs, and not by TP_HOST_ALLOWANCE.
    bool has_spread;
    struct tp_part_change parts[TP_PARTS];
    struct tp_part_change whole;
    // The newest run's judged time as it was.
    double measured_ns;
    // The sum of the changes of the parts that are slower or faster.
    double sure_ns;
};

// step is the comparison of the same runs' steps, or NULL unless all have steps.
struct tp_job_change tp_compare_jobs(const struct tp_workload *workload, struct tp_run_set before,
                                     struct tp_run_set after, const struct tp_step_change *step,
                                     double threshold);
// Why the run has no parts of its job, as a clause that follows its name, or NULL.
const char *tp_lack_of_job(const struct tp_workload_run *run);

static inline double tp_part_effect_ns(const struct tp_part_change *part)
{
    return part->ns[TP_AFTER] - part->ns[TP_BEFORE];
}

// As a fraction of the baseline's job.
static inline double tp_share_of_job(const struct tp_job_change *job, double ns)
{
    return ns / job->whole.ns[TP_BEFORE];
}
