// Statistics that a few outliers do not move. Both give 0 for no values.
#pragma once

#include <stddef.h>

// Sorts values.
double tp_median(double *values, size_t count);
// The standard deviation that the median distance from center implies. Overwrites values.
double tp_deviation(double *values, size_t count, double center);
