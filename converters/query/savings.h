// What a profile's mean step would gain without some of its costs. Each result is NAN where that is not
// known.
#pragma once

#include "converters/query/step_profile.h"

// NULL if that fix was not replayed. The key is any of its causes.
const struct tp_row *tp_saving_row(struct tp_names *names, const struct tp_step_profile *profile,
                                   struct tp_key cause);
// Of rows of one cause, like the profile's costs and on its scale. A part of a fix gets that part of its
// gain.
double tp_saving_of_costs(struct tp_names *names, const struct tp_step_profile *profile,
                          const struct tp_table *costs);
// If the step's compute took that much less.
double tp_saving_of_compute(struct tp_names *names, const struct tp_step_profile *profile, double ns);
