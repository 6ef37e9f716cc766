// What other processes may have done to the ratio of two runs' steps. The program could have started them
// itself, so this only widens an interval.
#pragma once

#include "converters/compare/workload.h"

// Logarithms, which are positive where the new run was disturbed more.
struct tp_neighbours {
    double on_gpu;
    double on_host;
};

// scale is that of tp_load_match, and change the logarithm that is left once host_effect is taken out.
struct tp_neighbours tp_neighbours_of(const struct tp_workload_run *const runs[TP_SIDES], double scale,
                                      double change, double host_effect);
