// Why one slow step was slow, and whether that makes it a stall. One thread at a time.
#pragma once

#include "converters/collect/whole_job/evidence.h"
#include "converters/collect/whole_job/focus.h"

// What usual steps, or the usual gaps between them, spend their time on.
struct tp_routine {
    // The share of each cause, by its number, and of each stack.
    TP_ARRAY(double) causes;
    tp_spots stacks;
    bool waits_for_gpu;
};

struct tp_slow_cause {
    // Without stacks, which are the spots. Its part is TP_PART_STEPS if the time was work after all.
    struct tp_key key;
    tp_spots spots;
    // When it was first seen.
    uint64_t start_ns;
    // It is no more than recording's own slowing, and not worth listing.
    bool is_dismissed;
};

struct tp_routine tp_routine_in(const struct tp_evidence *evidence, enum tp_stretch stretch);
void tp_routine_release(struct tp_routine *routine);

// sightings are those of the turn that no other part of the job has taken, and excess_ns is their part of its
// excess. The caller frees the spots.
struct tp_slow_cause tp_explain_slow_turn(const struct tp_evidence *evidence,
                                          const struct tp_routine *routine, const struct tp_length *turn,
                                          struct tp_sightings sightings, double excess_ns);
