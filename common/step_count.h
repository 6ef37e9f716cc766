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
    // A server has had none since last_ns.
    bool has_no_work;
    // All such time before last_ns. It is no part of a step.
    uint64_t no_work_ns;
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

// The higher ranks tell steps better. While one recurs, the lower ones are ignored.
enum tp_step_rank {
    TP_RANK_REPLAY,
    TP_RANK_OPTIMIZER,
    TP_RANK_SERVER,
    TP_RANK_BLOCK,
    // What TPAGENT_STEP names.
    TP_RANK_NAMED,
    TP_STEP_RANKS,
};

// A zeroed one has seen nothing.
struct tp_step_counter {
    struct tp_step_count steps;
    enum tp_step_rank rank;
    struct tp_step_leader leader;
    uint64_t last_step_ns;
    // When each rank last ended a step.
    uint64_t ended_ns[TP_STEP_RANKS];
};

static inline enum tp_step_rank tp_step_mark_rank(Tpagent__StepMarkKind kind, uint64_t key)
{
    switch (kind) {
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_REPLAY:
        return TP_RANK_REPLAY;
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_BATCH:
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_NO_WORK:
        return TP_RANK_SERVER;
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_CALL:
        return key == TPAGENT__STEP_MARKER__STEP_MARKER_BLOCK ? TP_RANK_BLOCK : TP_RANK_NAMED;
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_RANGE:
        return TP_RANK_NAMED;
    default:
        return TP_RANK_OPTIMIZER;
    }
}

static inline bool tp_step_counter_heeds(const struct tp_step_counter *counter, enum tp_step_rank rank,
                                         uint64_t time_ns)
{
    // A batch lasts until the server's next mark, however slow it is, and its graphs are pieces of it.
    bool is_in_batch = counter->rank == TP_RANK_SERVER && !counter->steps.has_no_work;
    return rank >= counter->rank ||
           !(tp_steps_go_on(counter->steps, time_ns) || (is_in_batch && rank == TP_RANK_REPLAY));
}

// time_ns is the mark's end. Returns whether it counts a step: one that has ended, or a batch that begins.
static inline bool tp_step_counter_see(struct tp_step_counter *counter, Tpagent__StepMarkKind kind,
                                       uint64_t key, uint64_t time_ns)
{
    struct tp_step_count *steps = &counter->steps;
    enum tp_step_rank rank = tp_step_mark_rank(kind, key);
    if (!tp_step_counter_heeds(counter, rank, time_ns))
        return false;
    // Lower marks within a long step count until its length is known, and must not make it seem short.
    uint64_t since_ns =
        rank > counter->rank && counter->ended_ns[rank] ? counter->ended_ns[rank] : steps->last_ns;
    if (rank != counter->rank)
        counter->leader = (struct tp_step_leader){0};
    counter->rank = rank;
    if (!tp_step_leader_see(&counter->leader, key ? key : UINT64_MAX))
        return false;
    if (steps->has_no_work && rank == TP_RANK_SERVER) {
        steps->no_work_ns += time_ns > steps->last_ns ? time_ns - steps->last_ns : 0;
    } else {
        uint64_t step_ns = since_ns && time_ns > since_ns ? time_ns - since_ns : 0;
        steps->period_ns = step_ns > counter->last_step_ns ? step_ns : counter->last_step_ns;
        counter->last_step_ns = step_ns;
    }
    steps->last_ns = counter->ended_ns[rank] = time_ns;
    steps->has_no_work = kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_NO_WORK;
    steps->count += !steps->has_no_work;
    return !steps->has_no_work;
}
