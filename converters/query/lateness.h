// The one definition of a late rank, as docs/ranks.md states it, and its use on the ledgers of a job. Results
// point into their summary.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/profile/query.h"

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

// Time in each step, for which a rank waits for that member.
struct tp_hold {
    size_t holder;
    double ns;
};

// The single operations of one CollectiveTotal that were matched.
struct tp_matched_operations {
    double count;
    double total_ns;
    double waiting_ns;
};

struct tp_group_members {
    const size_t *members;
    size_t count;
};

// Figures are for the mean step of its busiest GPU, and 0 unless it has a ledger of steps.
struct tp_member {
    struct tp_process_summary *process;
    double step_ns;
    // That of the ledger, which leaves out what compute hides.
    double communication_ns;
    double hidden_ns;
    // The step without communication, and without its few slowest steps, which can be any rank's bad luck.
    double usual_own_ns;
    // Whether any of its operations was matched. The rest of these are 0 otherwise.
    bool matched;
    // Parts of communication_ns: all waiting, and that in collectives to which no one rank is mostly last.
    double waiting_ns;
    double moving_ns;
    // The part of waiting_ns in broadcasts and reduces. It is waiting only if a late rank bears it out.
    double rooted_ns;
    // The largest parts of waiting_ns. A holder may occur more than once.
    TP_ARRAY(struct tp_hold) holds;
    // The most ranks that it runs collectives with, itself among them. They do the same work.
    struct tp_group_members widest;
    // One for each of JobPart.collectives.
    struct tp_matched_operations *operations;

    // If it is late, a rank that is on time and should be doing the same work. Else NULL.
    const struct tp_member *peer;
    // How many ranks wait mostly for it, and for how long in a step on average. Unless it is matched, only
    // the ledgers tell.
    size_t waiters;
    double held_ns;
    // Some of them share no operation with it, and wait for ranks that it holds.
    bool through_others;
};

struct tp_lateness {
    // One for each process of the summary, in its order.
    TP_ARRAY(struct tp_member) members;
    // The one that costs the job most comes first.
    TP_ARRAY(const struct tp_member *) late;
    // Means over the members whose collectives were matched, or NAN.
    double waiting_ns;
    // 0 unless the waiting for ever different ranks is a notable part of a step.
    double moving_ns;
    struct tp_arena memory;
};

// share is TP_LATE_SHARE, unless a smaller change of the step is to be explained.
struct tp_lateness tp_find_lateness(const struct tp_summary *summary, double share);
void tp_lateness_release(struct tp_lateness *lateness);

// waits.c: a member from its ledger alone, and so unmatched; and all members, with their waits.
struct tp_member tp_measure_member(struct tp_process_summary *process);
struct tp_lateness tp_match_collectives(const struct tp_summary *summary);

// Whether its ledger can show that it is late.
static inline bool tp_may_be_late(const struct tp_member *member)
{
    return member->communication_ns > 0 && member->process->header->rank >= 0;
}
