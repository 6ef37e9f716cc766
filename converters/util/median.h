// Statistics that a few outliers do not move. All give 0 for no values.
#pragma once

#include "converters/util/base.h"

// Sorts values.
double tp_median(double *values, size_t count);
// The standard deviation that the median distance from center implies. Overwrites values.
double tp_deviation(double *values, size_t count, double center);
// The value that this fraction of the values lies below. Sorts them.
uint64_t tp_quantile_of(uint64_t *values, size_t count, double fraction);
// For qsort.
int tp_compare_uint64(const void *left, const void *right);
