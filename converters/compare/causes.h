// What was recorded differently about a kernel in two runs.
#pragma once

#include "converters/compare/workload.h"

struct tp_difference {
    // Such as "num_warps", "constexpr BLOCK", "shape of x_ptr", "grid", "source" or "driver".
    const char *what;
    // The values that each run used.
    const char *before;
    const char *after;
};

// What the user sets comes first, then what follows from it. All of it belongs to the runs' names.
struct tp_differences {
    const struct tp_difference *items;
    size_t count;
};

// With TP_ALL_KERNELS, only what differs for the whole run: the GPU and its state, driver and CUDA version.
struct tp_differences tp_find_causes(size_t track, const struct tp_workload_run *before,
                                     const struct tp_workload_run *after);
// Whether it explains next to nothing of a kernel that takes so many times as long: a raw argument, the
// number of other processes, or a clock that moved far less or the other way.
bool tp_is_incidental(const struct tp_difference *difference, double slowdown);
