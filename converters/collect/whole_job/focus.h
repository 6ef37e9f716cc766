// Where time that is spread over several stacks has its centre. A loop of three lines is sampled at each of
// them and in what they call, and its function is the place to name.
#pragma once

#include "converters/profile/names.h"

struct tp_spot {
    const struct tp_call *stack;
    double ns;
};

typedef TP_ARRAY(struct tp_spot) tp_spots;

// Adds to the spot with that stack, which may be NULL.
void tp_add_spot(tp_spots *spots, struct tp_spot more);
// The time of the spots whose stacks pass through that frame's function, or of all for NULL.
double tp_time_within(const tp_spots *spots, const struct tp_call *frame);
// The busiest line of the innermost function that holds half of the time. NULL if none does.
const struct tp_call *tp_focus_of(const tp_spots *spots);
bool tp_passes_through(const struct tp_call *stack, const struct tp_call *frame);
