// How much the estimated times of one process vary between its budget windows. A zeroed one is empty. One
// thread at a time.
#pragma once

#include "converters/profile/summary.h"
#include "converters/util/map.h"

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

struct tp_windows {
    // From a kernel's name to its struct tp_window_sums.
    struct tp_map kernels;
    struct tp_window_sums all;
    struct {
        uint32_t number;
        TP_ARRAY(struct tp_window_sums *) kernels;
    } open[TP_OPEN_WINDOWS];
};

// The result lasts as long as windows.
struct tp_window_sums *tp_windows_kernel(struct tp_windows *windows, const char *name);
void tp_windows_add(struct tp_windows *windows, struct tp_window_sums *kernel, uint32_t window,
                    double estimated_ns);
// Adds those of the process's next segment. A window that the two share may count as two.
void tp_windows_merge(struct tp_windows *windows, const struct tp_windows *next);
// Fills the errors of result, whose totals are set.
void tp_windows_finish(struct tp_windows *windows, struct tp_names *names, struct tp_process_summary *result);
void tp_windows_release(struct tp_windows *windows);
