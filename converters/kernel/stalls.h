// Program-counter samples by the reason that their warp was waiting. One thread at a time.
#pragma once

#include <stdint.h>

#include "converters/util/memory.h"

struct tp_stall_count {
    // NVIDIA's name, such as "long_scoreboard". Equal names have one address.
    const char *reason;
    uint64_t samples;
};

// Empty when zeroed. The owner frees reasons.items.
struct tp_stall_counts {
    uint64_t samples;
    // By falling count.
    TP_ARRAY(struct tp_stall_count) reasons;
};

void tp_count_stalls(struct tp_stall_counts *counts, const char *reason, uint64_t samples);

// Such as "waiting for global memory". A reason that is not known here keeps NVIDIA's name.
const char *tp_stall_words(const char *reason);
