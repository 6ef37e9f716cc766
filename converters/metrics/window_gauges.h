// The gauges that say what a job's latest windows saw.
#pragma once

#include "converters/metrics/state.h"

// Over the live processes of a job. Zeroed, it has none.
struct tp_job_windows {
    // Of each one's latest window, and of those that are kept before it.
    double latest[TP_COUNTERS];
    double earlier[TP_COUNTERS];
    // Of the busy share of each window. A silent window stays open long, and must not count for more.
    double busy_shares;
    size_t windows;
};

void tp_job_windows_add(struct tp_job_windows *job, const struct tp_latest_windows *process);

struct tp_window_gauge {
    const char *name;
    const char *help;
    // NULL for a gauge with one series.
    const char *label;
    size_t series;
    // The value of that series, or NAN if the job lacks it. Sets *text to its label's value.
    double (*read)(const struct tp_job_windows *job, size_t series, const char **text);
};

// Ends with one that has no name.
extern const struct tp_window_gauge tp_window_gauges[];
