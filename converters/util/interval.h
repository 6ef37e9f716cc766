// The 95% interval of a mean.
#pragma once

#include "converters/util/base.h"

// How many standard errors make half of it, if they were estimated with that many degrees of freedom.
double tp_student_factor(double freedom);

// Of two independent errors. Not hypot, which would require glibc 2.35.
double tp_combined_error(double first, double second);

// Independent values. Empty when zeroed.
struct tp_moments {
    double count;
    double sum;
    double squares;
};

void tp_moments_add(struct tp_moments *moments, double value);
// There must be two or more.
double tp_variance_of(const struct tp_moments *moments);
