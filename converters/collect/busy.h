// When one GPU was busy, whatever the steps, and its longest gaps. Zeroed, it has seen no work.
#pragma once

#include "converters/collect/work_queue.h"
#include "converters/trace/periods.h"

// What the GPUs of a process share.
struct tp_busy_inputs {
    const struct tp_periods *unseen;
    const struct tp_periods *no_work;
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
void tp_busy_add_any(struct tp_busy_time *busy, const struct tp_busy_inputs *inputs,
                     const struct tp_work *work);

// The same, and quick for work that follows a short gap, as nearly all does.
static inline void tp_busy_add(struct tp_busy_time *busy, const struct tp_busy_inputs *inputs,
                               const struct tp_work *work)
{
    // This wraps around for work that begins earlier. Until all gaps are kept, the last has no length.
    uint64_t gap_ns = work->start_ns - busy->until_ns;
    if (gap_ns >= busy->activity.gaps[TP_KEPT_GAPS - 1].duration_ns || busy->has_open_gap ||
        inputs->unseen->list.count) {
        tp_busy_add_any(busy, inputs, work);
        return;
    }
    busy->activity.idle_ns += gap_ns;
    busy->activity.busy_ns += work->end_ns - work->start_ns;
    busy->latest_ns = work->start_ns;
    busy->until_ns = work->end_ns;
}
