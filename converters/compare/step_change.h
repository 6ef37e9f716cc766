// Judges whether a run's step got slower than the baseline's. docs/diff.md gives the method.
#pragma once

#include "converters/compare/change.h"

enum {
    // What happens less often in a run may be chance.
    TP_FEWEST_RECURRENCES = 2,
};

// Why a step that takes longer by more than the threshold is no regression.
enum tp_pass_reason {
    TP_NO_PASS_REASON,
    TP_PASS_STALL,
    TP_PASS_BESIDE,
    TP_PASS_HOST_NOISE,
};

enum tp_verdict {
    TP_VERDICT_PASS,
    // Slower than the threshold, but within what noise could do.
    TP_VERDICT_INCONCLUSIVE,
    TP_VERDICT_REGRESSION,
};

struct tp_step_change {
    enum tp_verdict verdict;
    // The 95% interval around change.relative, which is the change like for like.
    double low;
    double high;
    // Its track is TP_STEP, its counts are 1, and it has no causes.
    struct tp_change change;
    // The run of the baseline with the median step. The figures from before are all that run's.
    size_t typical;
    // The host's part of the step has a cause that the other side lacks.
    bool has_host_cause;
    enum tp_pass_reason pass_reason;
    // What the run lost outside its main loop's steps, divided by their number. 0 within noise.
    double outside_effect_ns;
    // That was in more or slower steps beside the main loop, and not in slower kernels alone.
    bool is_beside;
    // The part of it that would remain if each series of those steps took no longer than before.
    double more_often_ns;
};

// All the runs must have steps. Those of after are repeats of one commit, and are judged together.
struct tp_step_change tp_compare_steps(const struct tp_workload *workload, struct tp_run_set before,
                                       struct tp_run_set after, double threshold);
struct tp_band tp_step_band(const struct tp_workload *workload, struct tp_run_set runs);

// new_causes.c: how much of that growth of the host's part has a cause that before lacks.
double tp_newly_caused_ns(const struct tp_workload_run *before, const struct tp_workload_run *after,
                          double growth_ns);
// The part that is new against every one of the runs.
double tp_newly_caused_since_ns(const struct tp_workload *workload, struct tp_run_set runs,
                                const struct tp_workload_run *after, double growth_ns);

static inline bool tp_is_mostly_outside(const struct tp_step_change *step)
{
    return step->outside_effect_ns > fmax(step->change.effect_ns, 0);
}
