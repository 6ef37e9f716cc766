// Follows kernels from run to run. Most keep their name. Inductor's are numbered in the order of its graph,
// so one new operation renames all that come after it.
#pragma once

#include "converters/profile/summary.h"

// One kernel in one run. All zero where it did not run.
struct tp_kernel_figures {
    const char *name;
    size_t track;
    // Per unit of work. Both are estimates if the run had a budget. time_ns has its outliers clipped.
    double count;
    double time_ns;
    // The standard errors of time_ns / count and of count, as fractions of them.
    double per_run_error;
    double count_error;
    // The count with warm-up included.
    double whole_count;
    // The count is for a known number of whole steps.
    bool by_step;
    // Of the row that took the most time.
    struct tp_key top;
};

struct tp_kernel_list {
    TP_ARRAY(struct tp_kernel_figures) figures;
};

// lists has each run's kernels, oldest first. Sets their tracks, and returns the number of tracks.
size_t tp_match_kernels(struct tp_kernel_list *lists, size_t run_count);
