// Chooses a bounded, representative set of one kernel's launches. A zeroed sample is empty.
#pragma once

#include "converters/util/base.h"

// An ordinal is a position among the kernel's launches, from 0.
struct tp_sample {
    uint64_t launches;
    // Slowest first.
    TP_ARRAY(struct tp_candidate) slowest;
    // From hashes to ordinals plus 1: of the last launch from each stack, which for an autotuner names the
    // winner, and of the first with each set of arguments.
    struct tp_map by_stack;
    struct tp_map by_arguments;

    // Set by tp_sample_choose: rising ordinals, and how many launches and how many of these have passed.
    TP_ARRAY(uint64_t) chosen;
    uint64_t asked;
    size_t kept;
};

// Offers the next launch. Memory grows with limit, not with the number of launches.
void tp_sample_offer(struct tp_sample *sample, size_t limit, uint64_t duration_ns, uint64_t stack_hash,
                     uint64_t arguments_hash);
// Chooses quota launches, or all if there are no more: the slowest, the distinct ones, then an even spread.
void tp_sample_choose(struct tp_sample *sample, size_t quota);
// Ask once for each launch, in the same order.
bool tp_sample_keeps_next(struct tp_sample *sample);
void tp_sample_free(struct tp_sample *sample);
