// The host's pauses: the time from one launch, or the wait after it, to the next launch. The same pause in
// two runs is the same code, so their ratio shows the hosts' speed. They also tell how much of a step is host
// time that the GPU had to wait for. Empty when zeroed. One thread at a time.
#pragma once

#include "converters/collect/host_log.h"
#include "converters/collect/host_pace.h"
#include "converters/collect/work_queue.h"
#include "converters/profile/load.h"

// Host time on the critical path. A brief pause is surely code, and a long one may be a sleep or input.
struct tp_host_time {
    uint64_t brief_ns;
    uint64_t long_ns;
};

struct tp_pauses {
    // Each launch returns only once its work is done. The caller sets it.
    bool launches_block;
    struct tp_map places;
    // The caller ends its steps.
    struct tp_host_pace pace;
    // Those whose pauses count. The caller counts them.
    uint64_t steps;
    // Of the latest launch.
    uint64_t launched_ns;
    uint32_t identity;
    uint32_t thread;
    // No call before this one ends after that launch. The caller zeroes it when the log changes.
    size_t next_call;
    bool sees_waits;
    // The starts of two earlier launches' work, which tell whether the driver's queue may be full.
    uint64_t launches;
    uint64_t started_ns[2];
    // Since the GPU last waited for the host, or the host for the GPU.
    struct tp_host_time pending;
    // The caller takes it at the end of each step.
    struct tp_host_time critical;
    // It holds the time up to here.
    uint64_t counted_ns;
};

void tp_pauses_release(struct tp_pauses *pauses);
// For each work, by its start. The GPU ran out of earlier work at idle_from_ns. The pause before it counts
// towards the host's speed only in a timed step of the main loop.
void tp_note_pause(struct tp_pauses *pauses, const struct tp_host_log *log, const struct tp_work *work,
                   uint64_t idle_from_ns, bool counts);
// As Steps.interrupted_ns.
double tp_interrupted_ns(const struct tp_pauses *pauses);
// Adds the most frequent to TP_PAUSE_ROWS. The pace must be finished.
void tp_store_pauses(const struct tp_pauses *pauses, struct tp_table *rows);
