// Judges whether a run's step got slower than the baseline's. docs/diff.md gives the method.
#pragma once

#include "converters/compare/change.h"
#include "converters/compare/run_steps.h"

// Why a step that takes longer by more than the threshold is no regression.
enum tp_step_excuse {
    TP_EXCUSE_NONE,
    TP_EXCUSE_STALL,
    TP_EXCUSE_INTERLUDES,
    TP_EXCUSE_HOST_NOISE,
};

struct tp_step_change {
    // Its track is TP_STEP, its counts are 1, and it has no causes.
    struct tp_change change;
    // The run of the baseline with the median step. The figures from before are all that run's.
    size_t typical;
    // The host's part of the step has a cause that the other side lacks.
    bool has_host_cause;
    enum tp_step_excuse excuse;
    // What the run lost outside its usual steps, divided by their number. Both are 0 within noise.
    double interlude_effect_ns;
    double outside_effect_ns;
};

// All the runs must have steps.
struct tp_step_change tp_compare_steps(const struct tp_workload *workload, struct tp_run_set before,
                                       size_t after, double threshold);
struct tp_band tp_step_band(const struct tp_workload *workload, struct tp_run_set runs);

static inline bool tp_is_mostly_outside(const struct tp_step_change *step)
{
    double outside_ns = step->interlude_effect_ns + step->outside_effect_ns;
    return outside_ns > 0 && outside_ns > step->change.effect_ns;
}
