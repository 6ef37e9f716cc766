// Matches collectives across ranks, and attributes each rank's waiting to the rank that came last.
//
// An operation ends on all its ranks at nearly one moment. So the rank on which it was shortest came last,
// that duration is its transfer, and the rest of every other rank's is waiting. No two clocks are compared.
// Broadcasts and reduces are the exception: a rank that outlasts another there may as well be moving data.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/profile/query.h"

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
    // Whether any of its operations was matched. The rest is 0 otherwise.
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
};

struct tp_waits {
    // One for each process of the summary, in its order.
    struct tp_member *members;
    size_t count;
    struct tp_arena memory;
};

// From its ledger alone, and so unmatched.
struct tp_member tp_measure_member(struct tp_process_summary *process);

struct tp_waits tp_match_collectives(const struct tp_summary *summary);
void tp_waits_release(struct tp_waits *waits);
