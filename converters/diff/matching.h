// Follows kernels from run to run. Most keep their name. Inductor's are numbered in the order of its graph,
// so one new operation renames all that come after it.
#pragma once

#include "converters/diff/workload.h"
#include "converters/util/memory.h"

struct tp_kernel_list {
    TP_ARRAY(struct tp_kernel_figures) figures;
};

// lists has each run's kernels. Fills the workload's tracks, and each run's kernels.
void tp_match_kernels(struct tp_workload *workload, const struct tp_kernel_list *lists);
