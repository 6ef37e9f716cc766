// When one GPU was busy, whatever the steps, and its longest gaps. Zeroed, it has seen no work.
#pragma once

#include "converters/collect/work_queue.h"
#include "converters/steps/periods.h"

// What the GPUs of a process share.
struct tp_busy_inputs {
    const struct tp_periods *unseen;
    // The rows that tp_work.row refers to, or NULL.
    const struct tp_table *kernels;
    // Gaps count from here. Copies may precede the first kernel by all of the start-up.
    uint64_t origin_ns;
};

struct tp_busy_time {
    struct tp_activity activity;
    // Of the first work and the latest, and the end of all.
    uint64_t first_ns;
    uint64_t latest_ns;
    uint64_t until_ns;
    bool has_started;
    // A kept gap does not know its next kernel yet.
    bool has_open_gap;
};

// Work must come by its start. What comes too late for that is placed approximately, and adds to
// uncertain_ns.
void tp_busy_add(struct tp_busy_time *busy, const struct tp_busy_inputs *inputs, const struct tp_work *work);
