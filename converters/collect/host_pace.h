// Measures the host by its pauses: the time from one launch, or the wait after it, to the next launch. The
// same pause in two runs is the same code, so their ratio shows the hosts' speed. It also finds how much of a
// step is host time that the GPU had to wait for. Empty when zeroed. One thread at a time.
#pragma once

#include "converters/collect/host_log.h"
#include "converters/collect/work_queue.h"
#include "converters/profile/load.h"

enum {
    TP_NO_BLOCK = TP_STEP_BLOCKS,
};

// Host time on the critical path. A brief pause is surely code, and a long one may be a sleep or input.
struct tp_host_time {
    uint64_t brief_ns;
    uint64_t long_ns;
};

struct tp_host_pace {
    struct tp_map pauses;
    // Those that have a block. The caller counts them.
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
};

// For each work, by its start. The GPU ran out of earlier work at idle_from_ns. block is that of the step, or
// TP_NO_BLOCK unless it is a timed one of the main loop.
void tp_pace_note(struct tp_host_pace *pace, const struct tp_host_log *log, const struct tp_work *work,
                  uint64_t idle_from_ns, size_t block);
// How long the brief pauses of each block took, as a multiple of their means. 1 where there were none.
void tp_pace_of_blocks(const struct tp_host_pace *pace, double factors[TP_STEP_BLOCKS]);
// As Steps.interrupted_ns.
double tp_interrupted_ns(const struct tp_host_pace *pace);
// Adds the most frequent to TP_PAUSE_ROWS.
void tp_store_pauses(const struct tp_host_pace *pace, struct tp_table *rows);
