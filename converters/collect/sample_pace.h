// The time from one of a thread's Python samples to the next, as the samples show it. A header has only the
// shortest: the sampler slows down where its rounds are costly, and in a quiet program. One thread at a time.
#pragma once

#include "converters/trace/periods.h"

enum {
    TP_PACE_INTERVALS = 31,
};

// Set the first field, and zero the rest.
struct tp_sample_pace {
    const Tpagent__Header *header;
    uint64_t round_ns;
    // The latest times between rounds, as a ring, and their median.
    uint64_t intervals[TP_PACE_INTERVALS];
    size_t count;
    uint64_t median_ns;
};

// Takes each sample of a process in turn, and returns the period at its time. unseen is when recording was
// off.
uint64_t tp_pace_sample(struct tp_sample_pace *pace, const struct tp_periods *unseen, uint64_t time_ns);
