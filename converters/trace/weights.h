// The weights of a process's windows under TPAGENT_EVERY. weighing.h fills this in.
#pragma once

#include "converters/util/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct tp_window_weight {
    uint32_t window;
    // Runs that were launched earlier stand for themselves alone.
    uint64_t from_ns;
    double weight;
};

struct tp_weights {
    bool are_known;
    // The time between windows. Without a sample, nothing stands for it.
    uint64_t rest_ns;
    bool has_samples;
    // By window. One that is not listed has a weight of 1.
    TP_ARRAY(struct tp_window_weight) list;
};

static inline double tp_weight_of(const struct tp_weights *weights, uint32_t window, uint64_t launched_ns)
{
    size_t position;
    TP_FIRST_WHERE(position, weights->list.count, weights->list.items[position].window >= window);
    const struct tp_window_weight *found =
        position < weights->list.count ? &weights->list.items[position] : NULL;
    return found && found->window == window && launched_ns >= found->from_ns ? found->weight : 1;
}
