// Chooses a bounded, representative set of one kernel's launches. A zeroed sample is empty.
#pragma once

#include "converters/util/map.h"

struct tp_candidate {
    // Its position among the kernel's launches, from 0.
    uint64_t ordinal;
    uint64_t duration_ns;
};

struct tp_sample {
    uint64_t launches;
    // Slowest first.
    TP_ARRAY(struct tp_candidate) slowest;
    // The ordinal of the last launch from each stack, which for an autotuner names the winner, and of the
    // first with each set of arguments. The maps go from a hash to a position in the array, plus 1.
    TP_ARRAY(uint64_t) by_stack;
    TP_ARRAY(uint64_t) by_arguments;
    struct tp_map stacks;
    struct tp_map argument_sets;

    // Set by tp_sample_choose: rising ordinals, and how many of them tp_sample_keeps has passed.
    TP_ARRAY(uint64_t) chosen;
    size_t passed;
};

// Offers the next launch. Memory grows with limit, not with the number of launches.
void tp_sample_offer(struct tp_sample *sample, size_t limit, uint64_t duration_ns, uint64_t stack_hash,
                     uint64_t arguments_hash);

// Chooses quota launches, or all if there are no more: the slowest, then the distinct ones, then an even
// spread.
void tp_sample_choose(struct tp_sample *sample, size_t quota);

// Ask for each ordinal in turn.
bool tp_sample_keeps(struct tp_sample *sample, uint64_t ordinal);

void tp_sample_free(struct tp_sample *sample);
