// Follows the ranks' waits to their origin. The result points into its summary.
#pragma once

#include "converters/query/waits.h"

struct tp_late_rank {
    const struct tp_member *member;
    // A rank that is on time and should be doing the same work.
    const struct tp_member *peer;
    // How many ranks wait mostly for it, and for how long in a step on average.
    size_t waiters;
    double held_ns;
    // Some of them share no operation with it, and wait for ranks that it holds.
    bool through_others;
    // No collectives were matched, so only the ledgers point at it.
    bool inferred;
};

struct tp_lateness {
    struct tp_waits waits;
    // The one that costs the job most comes first.
    TP_ARRAY(struct tp_late_rank) late;
    // Means over the members whose collectives were matched, or NAN.
    double waiting_ns;
    // 0 unless the waiting for ever different ranks is a notable part of a step.
    double moving_ns;
};

struct tp_lateness tp_find_lateness(const struct tp_summary *summary);
void tp_lateness_release(struct tp_lateness *lateness);

// Whether waiting could have shown that the member is late.
static inline bool tp_waits_with_others(const struct tp_member *member)
{
    return member->communication_ns > 0;
}
