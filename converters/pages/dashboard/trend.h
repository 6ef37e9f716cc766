// Splits the history of a kernel or of the step into periods of steady time, with the change that begins
// each. What counts as a change, as a regression and as a cause is decided by diff/compare.h.
#pragma once

#include "converters/compare/compare.h"
#include "converters/util/memory.h"

// Sound runs that can be compared with each other, oldest first.
struct tp_series {
    TP_ARRAY(size_t) runs;
    // Why its first run cannot be compared with the sound run before it, such as another GPU model, or NULL.
    char *mismatch;
};

struct tp_series_list {
    TP_ARRAY(struct tp_series) series;
};

struct tp_series_list tp_split_series(const struct tp_workload *workload);
void tp_series_list_release(struct tp_series_list *list);

struct tp_period {
    // Indices into tp_workload.runs.
    size_t first;
    size_t last;
    struct tp_band band;
    // Its kind is TP_CHANGE_NONE for the first period of a series.
    struct tp_change change;
    // Only for TP_STEP.
    struct tp_step_change step;
    // The run that the causes start from: the one before first, unless the change was gradual.
    size_t previous;
    // No single run stood out from those just before it.
    bool gradual;
    // A later period went back to the time before the change, or is measured from before it.
    bool undone;
};

struct tp_trend {
    TP_ARRAY(struct tp_period) periods;
};

// All zero for a run that is unsound or has no baseline.
struct tp_run_verdict {
    bool judged;
    bool regression;
    // Of the step, or else of all kernels.
    enum tp_change_kind kind;
    double relative;
    bool by_step;
    struct tp_step_change step;
};

struct tp_trend tp_find_trend(const struct tp_workload *workload, const struct tp_series_list *list,
                              size_t track, double threshold);
// Over the runs that have steps. verdicts is indexed by run.
struct tp_trend tp_find_step_trend(const struct tp_workload *workload, const struct tp_series_list *list,
                                   const struct tp_run_verdict *verdicts, double threshold);
void tp_trend_release(struct tp_trend *trend);
