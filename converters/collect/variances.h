// How much the estimated times of one process vary between its budget windows. A zeroed one is empty. One
// thread at a time.
#pragma once

#include "converters/profile/summary.h"

enum {
    // Runs of neighbouring windows arrive mixed, so the latest few are still being summed.
    TP_OPEN_WINDOWS = 4,
};

// Over the closed windows, of a kernel's time in each: the sum, and those of its square and of its product
// with the time of all kernels.
struct tp_window_sums {
    double sum;
    double squares;
    double products;
    double open[TP_OPEN_WINDOWS];
};

struct tp_variances {
    // From a kernel's name to its struct tp_window_sums, which the caller finds or adds.
    struct tp_map kernels;
    struct tp_window_sums all;
    struct {
        uint32_t number;
        TP_ARRAY(struct tp_window_sums *) kernels;
    } open[TP_OPEN_WINDOWS];
};

void tp_variances_add(struct tp_variances *variances, struct tp_window_sums *kernel, uint32_t window,
                      double estimated_ns);
// The rows of TP_VARIANCE_ROWS. Releases variances.
struct tp_table tp_variances_finish(struct tp_variances *variances, struct tp_names *names,
                                    const Tpagent__Totals *totals);
