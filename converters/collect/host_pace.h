// How fast the host was in each step. A core can halve its speed from one step to the next, as its clock or
// its neighbours change. It is then slower at every place, and a program's own work is at a few.
// A place is the code between the same two launches. Empty when zeroed. One thread at a time.
#pragma once

#include "converters/util/interval.h"
#include "converters/util/memory.h"

// Zeroed until it has a pause.
struct tp_paced_place {
    // Its pauses in the open step.
    double open_count;
    double open_ns;
    // The logarithms of its mean pause in each step, without the step's pace. Only the earliest count.
    struct tp_moments level;
    bool is_settled;
    // The sum of each pause's pace, and the number of those that have none.
    double paces;
    double unpaced;
};

struct tp_host_pace {
    // The places of each step that awaits its pace, and from first_open those of the open step.
    TP_ARRAY(struct tp_visit {
        struct tp_paced_place *place;
        uint32_t step;
        float count;
        float ns;
        // Of their mean.
        float log_ns;
        // 0 where too few places show it.
        float pace;
    })
    visits;
    size_t first_open;
    // By step, or 0.
    TP_ARRAY(float) steps;
    // The sum of each pause's pace, and the number of those that have one.
    double paces;
    double paced;
};

void tp_host_pace_release(struct tp_host_pace *pace);
// place must keep its address.
void tp_pace_add_pause(struct tp_host_pace *pace, struct tp_paced_place *place, double ns);
// Gives the pauses since the last call to that step. Steps come in rising order.
void tp_pace_end_step(struct tp_host_pace *pace, size_t step);
// After the last step, and before the two below.
void tp_pace_finish(struct tp_host_pace *pace);
// How many times as long the host took in that step as on average. 0 if that is not known.
double tp_pace_of_step(const struct tp_host_pace *pace, size_t step);
// The sum of that over the place's pauses.
double tp_paces_at(const struct tp_host_pace *pace, const struct tp_paced_place *place);
