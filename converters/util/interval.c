#include "converters/util/interval.h"

// A series in 1 / freedom, which is within 5% of Student's t.
double tp_student_factor(double freedom)
{
    return 1.96 + 2.4 / freedom + 3 / pow(freedom, 2) + 5 / pow(freedom, 4);
}

double tp_combined_error(double first, double second)
{
    return sqrt(first * first + second * second);
}

void tp_moments_add(struct tp_moments *moments, double value)
{
    moments->count++;
    moments->sum += value;
    moments->squares += value * value;
}

double tp_variance_of(const struct tp_moments *moments)
{
    return fmax(moments->squares - moments->sum * moments->sum / moments->count, 0) / (moments->count - 1);
}
