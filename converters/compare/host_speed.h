// Tells a slower host from a slower commit, and takes what the host did out of a comparison.
#pragma once

#include "converters/compare/run_times.h"

// How many times as long the new run's host took for the same code.
struct tp_host_speed {
    // 1 unless it was slower or faster at everything alike.
    double factor;
    double low;
    double high;
};

struct tp_host_speed tp_host_speed_of(const struct tp_run_times *before, const struct tp_run_times *after);
// Makes the ratio of those timings that on one host. Returns the logarithm that it took out.
double tp_discount_host(struct tp_ratio *ratio, const struct tp_timing sides[TP_SIDES],
                        struct tp_host_speed speed);
