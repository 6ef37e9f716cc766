// The time of one GPU that lies between its steady steps, and its work after the last. Empty when zeroed. One
// thread at a time.
#pragma once

#include "converters/collect/step_costs.h"
#include "converters/trace/steps.h"

struct tp_between {
    // The second has the stretches in which the program was blocked, perhaps for want of work.
    struct tp_stretches {
        TP_ARRAY(uint64_t) ns;
        uint64_t idle_ns;
        struct tp_kept_costs costs;
    } stretches[2];
    uint64_t after_ns;
};

// Whether the time before that listed step can count. It does not in a server, which waits for work there.
bool tp_counts_time_before(const struct tp_steps *steps, const struct tp_step *step);
// Adds TP_BETWEEN_ROWS and TP_BETWEEN_LEDGER_ROWS.
void tp_store_between(struct tp_between *between, const struct tp_cause_index *causes, uint32_t device,
                      struct tp_table tables[TP_BREAKDOWNS]);
void tp_between_release(struct tp_between *between);
