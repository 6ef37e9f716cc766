// A token bucket: a burst at once, and a steady rate in the long run. A pure function of the times given to
// it.
#pragma once

#include "agent/core/base.h"

// Set the first two. It starts full.
struct tp_allowance {
    uint64_t burst;
    uint64_t token_ns;
    // It is full again at this time.
    uint64_t full_ns;
};

// Negative once more has been spent than there was.
static inline int64_t tp_allowance_left(const struct tp_allowance *allowance, uint64_t now_ns)
{
    return (int64_t)allowance->burst -
           (int64_t)((allowance->full_ns - tp_min(allowance->full_ns, now_ns)) / allowance->token_ns);
}

static inline void tp_allowance_spend(struct tp_allowance *allowance, uint64_t now_ns, uint64_t tokens)
{
    allowance->full_ns = tp_max(allowance->full_ns, now_ns) + tokens * allowance->token_ns;
}
