#include "converters/util/median.h"

// For normally distributed values.
#define DEVIATIONS_PER_MEDIAN_DISTANCE 1.4826

static int by_value(const void *left, const void *right)
{
    return TP_COMPARE(*(const double *)left, *(const double *)right);
}

double tp_median(double *values, size_t count)
{
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double tp_deviation(double *values, size_t count, double center)
{
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - center);
    return DEVIATIONS_PER_MEDIAN_DISTANCE * tp_median(values, count);
}

int tp_compare_uint64(const void *left, const void *right)
{
    return TP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t tp_quantile_of(uint64_t *values, size_t count, double fraction)
{
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, tp_compare_uint64);
    return values[(size_t)(fraction * (double)(count - 1))];
}
