// The page of a history. trend.c finds what changed over the runs of a workload: diff's verdict on each run,
// and the periods of steady time of its step and of each kernel. data.c writes that for the scripts.
#pragma once

#include "converters/compare/compare.h"
#include "converters/history/history.h"

struct tp_trend_period {
    // Indices into tp_workload.runs.
    size_t first;
    size_t last;
    struct tp_band band;
    // step.change is the change that began it, of kind TP_CHANGE_NONE for the first period of a series. The
    // rest of it is only for TP_STEP.
    struct tp_step_change step;
    // The run that the causes start from: the one before first, unless the change was gradual.
    size_t previous;
    // No single run stood out from those just before it.
    bool gradual;
    // A later period went back to the time before the change, or is measured from before it.
    bool undone;
};

typedef TP_ARRAY(struct tp_trend_period) tp_trend;

struct tp_run_verdict {
    // A series is the sound runs that can be compared with each other. mismatch says why its first cannot be
    // compared with the sound run before it, such as another GPU model, or is NULL.
    bool begins_series;
    const char *mismatch;
    // The rest is zero for a run that is unsound or has no baseline.
    bool judged;
    bool regression;
    // Of the step, or else of all kernels.
    enum tp_change_kind kind;
    double relative;
    bool by_step;
    struct tp_step_change step;
};

struct tp_trends {
    // Indexed by run, and by track.
    struct tp_run_verdict *verdicts;
    TP_ARRAY(tp_trend) kernels;
    tp_trend total;
    // Over the runs that have steps.
    tp_trend step;
};

struct tp_trends tp_find_trends(const struct tp_workload *workload, double threshold);
void tp_trends_release(struct tp_trends *trends);

// It shows paths relative to folder. threshold is a fraction. Prints the cause and returns false on failure.
bool tp_write_dashboard(const char *path, const struct tp_history *history, const char *folder,
                        double threshold);
