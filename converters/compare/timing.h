// The mean time of some steps with what is known of its error, and the ratio of two such means.
#pragma once

#include "converters/util/interval.h"

enum tp_side {
    TP_BEFORE,
    TP_AFTER,
    TP_SIDES,
};

// All zero for no time. Independent parts add up.
struct tp_timing {
    double ns;
    // The square of half the 95% interval, with the long steps clipped (tp_step_spread).
    double squared_error;
    // What the long steps add to ns, and the sum of the squares of what each adds.
    double excess_ns;
    double excess_squares;
    // The host's part that the GPU had to wait for (collect/pauses.h).
    double brief_host_ns;
    double long_host_ns;
    // What the GPU did not compute in, which is all that a faster host could save.
    double idle_ns;
    // The part of ns, and of the host's, that recording caused.
    double own_ns;
};

void tp_timing_add(struct tp_timing *sum, const struct tp_timing *part, double weight);
struct tp_timing tp_without_long_steps(struct tp_timing timing);
struct tp_timing tp_without_own_cost(struct tp_timing timing);

// How far a 95% interval reaches below and above a logarithm.
struct tp_reach {
    double down;
    double up;
};

// After over before, as a logarithm, with its independent errors.
struct tp_ratio {
    // NAN where the figure does not apply.
    double log;
    // From the spread of each side's steps, which more steps narrow.
    struct tp_reach steps[TP_SIDES];
    // From what the hosts' speed and the load could have done.
    struct tp_reach host;
    struct tp_reach load;
    // From other processes. That is no chance, so it adds to the others in full.
    struct tp_reach neighbours;
};

// counts are the steps behind each side. Only log and steps are set.
struct tp_ratio tp_ratio_of(const struct tp_timing sides[TP_SIDES], const double counts[TP_SIDES]);
// Makes it go that far from the ratio, in either direction.
void tp_extend_reach(struct tp_reach *reach, double distance);
