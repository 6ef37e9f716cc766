// Judges whether the steps of some runs are slower than a baseline's. docs/diff.md gives the method.
#pragma once

#include "converters/compare/change.h"
#include "converters/compare/run_pair.h"

enum tp_verdict {
    TP_VERDICT_PASS,
    // Slower than the threshold, but within what noise could do.
    TP_VERDICT_INCONCLUSIVE,
    TP_VERDICT_REGRESSION,
};

// What keeps a verdict inconclusive.
struct tp_doubt {
    // If noise does, either of these would settle it: so many steps in each run, which is
    // infinite if no number would, or so many runs of each commit.
    enum {
        TP_DOUBT_NOISE,
        TP_DOUBT_HOST,
        TP_DOUBT_LOAD,
        TP_DOUBT_NEIGHBOURS
    } source;
    double steps;
    double runs;
};

struct tp_step_change {
    // Why no run of the baseline can be compared with the newest, or NULL.
    const char *refusal;
    enum tp_verdict verdict;
    // The one with the worst verdict, and among those the step.
    enum tp_judged_figure figure;
    // Its track is TP_STEP, its counts are 1, and it has no causes. Its times and effect_ns are those of the
    // mean steps as they were. relative is the figure's change like for like, and this is its 95% interval.
    struct tp_change change;
    double low;
    double high;
    struct tp_doubt doubt;
    // The run of the baseline with the median step, and its comparison with the newest run. The figures from
    // before are all that run's.
    size_t typical;
    struct tp_run_pair pair;
};

// All the runs must have steps. Those of after are repeats of one commit, and are judged together.
struct tp_step_change tp_compare_steps(const struct tp_workload *workload, struct tp_run_set before,
                                       struct tp_run_set after, double threshold);
// How far that figure's 95% interval reaches, for runs that tp_compare_steps did not refuse.
struct tp_reach tp_figure_reach(const struct tp_workload *workload, struct tp_run_set before,
                                struct tp_run_set after, enum tp_judged_figure figure);
// On a change whose interval begins at low. All three are fractions.
enum tp_verdict tp_verdict_on(double relative, double low, double threshold);
// The variance of the median of so many runs, as a share of one run's.
double tp_median_weight(double runs);
struct tp_band tp_step_band(const struct tp_workload *workload, struct tp_run_set runs);

// What a step lost outside the main loop's steps.
static inline double tp_outside_effect_ns(const struct tp_step_change *step)
{
    return fmax(step->pair.between_ns + step->pair.beside_ns + step->pair.after_ns, 0);
}
