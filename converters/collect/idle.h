// Gives each gap on one GPU its causes. docs/reports.md states the rules. One thread at a time.
//
// A gap has two parts: until the host hands over the work that ends it, and from then until that work starts.
// Timed calls take their share of the first part, and the rest goes to a wait that emptied the queue, to the
// rate of launches if it is short, or else to the sampled code. The second part is the launch's latency.
#pragma once

#include "converters/collect/host_log.h"
#include "converters/collect/step_costs.h"
#include "converters/collect/work_queue.h"

enum {
    // On an idle GPU, work starts within this time of its call's start.
    TP_LAUNCH_NS = 20000,
    // Shorter gaps are the usual pauses between a framework's launches, and too short to sample.
    TP_SHORT_GAP_NS = 250000,
};

// Set the first four fields, and zero the rest.
struct tp_idle {
    struct tp_cause_index *causes;
    const struct tp_host_log *log;
    struct tp_step_costs *costs;
    const Tpagent__Header *header;

    // The latest work, and the latest whose launch had a Python stack.
    struct tp_work last;
    uint32_t python_thread;
    // No call before this one ends within a later gap. The caller zeroes it when the log changes.
    size_t next_call;
    // A wait costs the host the lead that it had over the GPU. Without the wait, that lead would have hidden
    // as much of the idle time that follows.
    struct {
        uint32_t cause;
        uint64_t left_ns;
        uint64_t until_ns;
    } lead;
    uint32_t usual_gap;
    uint32_t own_cause;
    // From the two launches around a gap to the cause that was last sampled between them.
    struct tp_map sampled_between;
};

// Attributes all of the time. next is the work that ends the gap, which may go on after end_ns. Up to own_ns
// of it is the agent's. Returns how much that was.
uint64_t tp_idle_explain(struct tp_idle *idle, uint64_t start_ns, uint64_t end_ns, const struct tp_work *next,
                         uint64_t own_ns);
// The thread whose Python code leads to a launch from there. origin may be NULL.
uint32_t tp_commanding_thread(const struct tp_idle *idle, const struct tp_origin *origin);
// Whether the launch of that work had to wait for the call.
bool tp_holds_up(const struct tp_idle *idle, const struct tp_host_call *call, const struct tp_work *next);
// The place in known for the cause that was last sampled between the same two launches. NULL if it is full.
uint32_t *tp_sampled_between(struct tp_map *known, const struct tp_work *last, const struct tp_work *next);
// The cause for host code between them in which no sample ever fell.
struct tp_key tp_code_between(const struct tp_work *last, const struct tp_work *next);

// Whether a call after the latest work returns only once the GPU has caught up.
static inline bool tp_drains(const struct tp_idle *idle, const struct tp_host_call *call)
{
    return call->drains || (call->drains_if_pageable && idle->last.pageable);
}

// For each work, after the gap before it.
static inline void tp_idle_note(struct tp_idle *idle, const struct tp_work *work)
{
    struct tp_work before = idle->last;
    idle->last = *work;
    // A copy whose call was not observed is placed by the launch before it.
    if (work->guessed) {
        idle->last.origin = before.origin;
        idle->last.launched_ns = before.launched_ns;
    }
    if (work->origin && work->origin->python)
        idle->python_thread = work->origin->thread;
}
