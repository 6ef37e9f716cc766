// Counts steps from their marks. The agent goes by this to open windows, and the converters to weigh them, so
// the two agree on what a step is and on when steps have stopped. A function of the marks given to it.
#pragma once

#include "common/clock.h"
#include "common/step_leader.h"
#include "proto/trace.pb-c.h"

struct tp_step_count {
    uint64_t count;
    uint64_t last_ns;
    // The longer of the last two steps, or 0.
    uint64_t period_ns;
};

// How long the next step may take before the steps count as having stopped.
static inline uint64_t tp_step_patience(struct tp_step_count steps)
{
    return 3 * steps.period_ns + 250 * TP_NS_PER_MS;
}

static inline bool tp_steps_go_on(struct tp_step_count steps, uint64_t now_ns)
{
    return steps.period_ns && now_ns < steps.last_ns + tp_step_patience(steps);
}

// A zeroed one has seen nothing.
struct tp_step_counter {
    struct tp_step_count steps;
    int rank;
    struct tp_step_leader leader;
    uint64_t last_step_ns;
};

// The higher kinds tell steps better. While one recurs, the lower ones are ignored.
static inline int tp_step_mark_rank(Tpagent__StepMarkKind kind)
{
    return kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_RANGE    ? 2
           : kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_REPLAY ? 0
                                                                    : 1;
}

// time_ns is the mark's end. Returns whether it ends a step.
static inline bool tp_step_counter_see(struct tp_step_counter *counter, Tpagent__StepMarkKind kind,
                                       uint64_t key, uint64_t time_ns)
{
    struct tp_step_count before = counter->steps;
    int rank = tp_step_mark_rank(kind);
    if (rank < counter->rank && tp_steps_go_on(before, time_ns))
        return false;
    if (rank != counter->rank)
        counter->leader = (struct tp_step_leader){0};
    counter->rank = rank;
    if (!tp_step_leader_see(&counter->leader, key ? key : UINT64_MAX))
        return false;
    uint64_t step_ns = before.last_ns && time_ns > before.last_ns ? time_ns - before.last_ns : 0;
    uint64_t period_ns = step_ns > counter->last_step_ns ? step_ns : counter->last_step_ns;
    counter->steps = (struct tp_step_count){before.count + 1, time_ns, period_ns};
    counter->last_step_ns = step_ns;
    return true;
}
