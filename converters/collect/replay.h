// Replays one GPU's recorded work with something taken out, as Lumos and dPRO do. One thread at a time.
//
// Work starts once the host has launched it and the work that ended before it is done, whatever its stream.
// That keeps every dependency that streams and events set, without knowing them. A wait ends once the work
// that ended before it is done. All else keeps its recorded length, so with nothing taken out nothing moves.
// The state is only how much earlier than recorded the host and the GPU are.
#pragma once

#include "converters/util/base.h"

// The first two are the host's.
enum tp_move_kind {
    // The host runs code, or a call that does not depend on the GPU.
    TP_MOVE_CODE,
    TP_MOVE_WAIT,
    TP_MOVE_KERNEL,
    // A copy or a collective.
    TP_MOVE_TRANSFER,
    // The host ends a stretch of time, such as a step, at end_ns.
    TP_MOVE_BOUNDARY,
};

// Times are doubles, since a malformed trace could make any difference of integers overflow.
struct tp_move {
    double start_ns;
    double end_ns;
    // Of work: when its call began, or 0 if that is not known, and how long the call takes to hand it over.
    double launched_ns;
    float call_ns;
    // The agent's cost on the host before the code runs or the work is handed over, and after, and on the GPU
    // before it starts.
    float own_before_ns;
    float own_after_ns;
    float own_gap_ns;
    // A number of tp_cause_index.
    uint32_t cause;
    // An enum tp_move_kind.
    uint8_t kind;
    // It is its call's first work.
    bool opens_call;
    // On a tape: 1 more than the kind of its step, or 0 outside the ledger's steps.
    uint8_t step_kind;
};

// What a replay takes out besides the agent's own cost, which it always does. Zeroed, that is all.
struct tp_scenario {
    // By cause. May be NULL.
    const bool *removed;
    // A share of each compute kernel's time.
    double faster;
    // Work starts as soon as it is launched and the GPU is free.
    bool without_latency;
};

enum {
    // The driver queues about 1,024 launches, and then makes the next one wait.
    TP_QUEUE_MARKS = 4,
    TP_LAUNCHES_PER_MARK = 256,
};

// Zeroed, it is level with the recording.
struct tp_replay {
    double host_lead_ns;
    // Of the work that started last.
    double start_lead_ns;
    // The latest end of any work, as recorded and as replayed.
    double end_ns;
    double new_end_ns;
    uint64_t launches;
    struct tp_queue_mark {
        double start_ns;
        double lead_ns;
    } marks[TP_QUEUE_MARKS];
};

// Returns how much earlier than recorded the GPU's time has reached work or a boundary. For the host's moves,
// the result means nothing.
double tp_replay_move(struct tp_replay *replay, const struct tp_scenario *scenario,
                      const struct tp_move *move);
