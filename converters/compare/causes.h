// What was recorded differently about a kernel in two runs.
#pragma once

#include "converters/compare/workload.h"

struct tp_difference {
    // Such as "num_warps", "constexpr BLOCK", "shape of x_ptr", "grid", "source" or "driver".
    char *what;
    // The values that each run used.
    char *before;
    char *after;
};

struct tp_differences {
    // What the user sets comes first, then what follows from it. Empty if nothing recorded differs.
    struct tp_difference *items;
    size_t count;
    size_t capacity;
};

// With TP_ALL_KERNELS, only what differs for the whole run: the GPU and its state, driver and CUDA version.
struct tp_differences tp_find_causes(size_t track, const struct tp_workload_run *before,
                                     const struct tp_workload_run *after);
void tp_causes_release(struct tp_differences *causes);
