// Puts a process's runs and copies in the order of their starts. The GPU reports them in batches, so some
// come late. A zeroed queue is empty. One thread at a time.
#pragma once

#include "converters/collect/cause_index.h"
#include "proto/tables.h"

enum {
    TP_CALL_BITS = 20,
};

struct tp_work {
    uint64_t start_ns;
    uint64_t end_ns;
    // 0 and NULL where the call that asked for it was not observed.
    uint64_t launched_ns;
    const struct tp_origin *origin;
    union {
        // Of a copy.
        uint64_t bytes;
        // Of a kernel: the position of its row, and if has_input the samples of its layer's input.
        struct {
            uint32_t row;
            uint32_t samples;
        };
    };
    uint32_t cause;
    // A hash of its kernel's name, or 0 for a copy.
    uint32_t kernel;
    // As in Launches, or the most that they can hold.
    uint32_t call_ticks : TP_CALL_BITS;
    uint32_t own_ticks : 32 - TP_CALL_BITS;
    // Up to TP_MAX_SUMMARY_DEVICES.
    uint8_t device;
    // An enum tp_entry.
    uint8_t entry : 2;
    // A copy whose call was not observed. It may take its time and origin from the next launch.
    bool guessed : 1;
    bool steady : 1;
    bool in_graph : 1;
    // Known only where operators were recorded.
    bool has_input : 1;
    bool is_backward : 1;
    // For a copy: its Tpagent__TransferKind, and whether the host's memory is pageable.
    uint8_t kind;
    bool pageable;
};

static inline uint32_t tp_call_ns(const struct tp_work *work)
{
    return (uint32_t)work->call_ticks * TP_TICK_NS;
}

struct tp_work_queue {
    TP_ARRAY(struct tp_work) ordered;
    TP_ARRAY(struct tp_work) late;
};

// The place for work with that start, which the caller fills at once.
static inline struct tp_work *tp_work_queue_add(struct tp_work_queue *queue, uint64_t start_ns)
{
    // Streams that run side by side are reported a few places out of order.
    const size_t reach = 16;
    size_t at = queue->ordered.count;
    if (at > reach && queue->ordered.items[at - reach].start_ns > start_ns)
        return TP_APPEND(queue->late);
    TP_RESERVE(queue->ordered, at + 1);
    struct tp_work *items = queue->ordered.items;
    for (queue->ordered.count++; at && items[at - 1].start_ns > start_ns; at--)
        items[at] = items[at - 1];
    return &items[at];
}

// Moves the late work to its places among the ordered.
void tp_work_queue_settle(struct tp_work_queue *queue);
