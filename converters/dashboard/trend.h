// Splits a kernel's history into periods of steady GPU time, with the change that begins each. What counts as
// a change, as a regression and as a cause is decided by diff/compare.h.
#pragma once

#include "converters/diff/compare.h"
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
    // The run that the causes start from: the one before first, unless the change was gradual.
    size_t previous;
    // No single run stood out from those just before it.
    bool gradual;
    // A later period went back to the time before the change.
    bool undone;
};

struct tp_trend {
    TP_ARRAY(struct tp_period) periods;
};

struct tp_trend tp_find_trend(const struct tp_workload *workload, const struct tp_series_list *list,
                              size_t track, double threshold);
void tp_trend_release(struct tp_trend *trend);

// Whether a kernel's change is a regression also depends on the other kernels, as when one replaces another.
// Gives each sudden change in trends, which is indexed by track, the verdict that diff gives it for its run.
void tp_judge_trends(const struct tp_workload *workload, struct tp_trend *trends, double threshold);
