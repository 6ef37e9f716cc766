// The page of a history. trend.c gathers what changed over the runs of a workload: diff's verdict on each
// run, the periods of its step, and those of each kernel. data.c writes that for the scripts.
#pragma once

#include "converters/history/change_points.h"
#include "converters/history/history.h"

struct tp_trends {
    // Indexed by run, and by track.
    struct tp_judgement *judgements;
    TP_ARRAY(tp_run_periods) kernels;
    tp_run_periods total;
    // Over the runs that have steps.
    tp_run_periods step;
};

// Takes the judgements.
struct tp_trends tp_find_trends(const struct tp_workload *workload, struct tp_judgement *judgements,
                                double threshold);
void tp_trends_release(struct tp_trends *trends);

// Measures the workloads. It shows paths relative to folder. threshold is a fraction. Prints the cause and
// returns false on failure.
bool tp_write_dashboard(const char *path, const struct tp_history *history, const char *folder,
                        enum tp_judge judge, double threshold);
