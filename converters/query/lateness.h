// The one definition of a late rank, as docs/ranks.md states it, and its use on the ledgers of a job. Results
// point into their summary.
#pragma once

#include "converters/query/waits.h"

// Of a step. The alert and the queries in deploy/ repeat it, and a test compares them.
#define TP_LATE_SHARE 0.05

// What is known of a rank, for one step, or without ledgers for the whole run.
struct tp_delay {
    // How much longer its own time, which is all but communication, is than its peer's.
    double excess_ns;
    // The excess that counts: TP_LATE_SHARE of the step.
    double least_ns;
    // For how long the others wait for it. NAN if that is unknown, and then the deviation among the peers
    // stands in for it, if they are enough to have one.
    double held_ns;
    double deviation_ns;
};

bool tp_is_late(struct tp_delay delay);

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

// share is TP_LATE_SHARE, unless a smaller change of the step is to be explained.
struct tp_lateness tp_find_lateness(const struct tp_summary *summary, double share);
void tp_lateness_release(struct tp_lateness *lateness);

// Whether its ledger can show that it is late.
static inline bool tp_may_be_late(const struct tp_member *member)
{
    return member->communication_ns > 0 && member->process->header->rank >= 0;
}
