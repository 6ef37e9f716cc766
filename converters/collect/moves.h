// Turns one GPU's work, and what the host did before each launch, into the moves of a replay. It replays them
// at once without the agent's own cost, for the ledger, and tapes them for the savings. One thread at a time.
//
// The host is one line of time: that of the thread which makes the next launch. Threads that feed it, or that
// it feeds, move with it.
#pragma once

#include "converters/collect/idle.h"
#include "converters/collect/savings.h"

// Set the first three fields, and zero the rest.
struct tp_moves {
    // For its log, and for the latest work.
    const struct tp_idle *idle;
    // The host collector was on. Without it, any long pause may be a wait.
    bool sees_waits;
    bool is_taping;
    struct tp_tape tape;
    // The host's time before this has its moves.
    uint64_t host_ns;
    // No call before this one ends after that. The caller zeroes it when the log changes.
    size_t next_call;
    // Of the latest call that launched.
    uint64_t launched_ns;
    // Since then: whether the host has waited, and how much more of its code may be a framework's way to a
    // launch.
    bool has_waited;
    double dispatch_ns;
    // Until then, that call waited for room in the driver's queue.
    uint64_t blocked_ns;
    // As that of idle, for pauses in place of gaps.
    struct tp_map sampled_between;
    // Running means over the launches of kernels.
    double usual_call_ns;
    double usual_own_ns;
    struct tp_replay without_agent;
    double lead_ns;
    // The idle time that the agent has caused and the ledger does not yet have. The caller takes from it. It
    // is negative after a wait has used up a lead that was already taken.
    double own_ns;
};

// For each work by its start, before tp_idle_note.
void tp_move_work(struct tp_moves *moves, const struct tp_work *work);
// The host ends a stretch at that time, and next is the work that it then launches.
void tp_move_to_boundary(struct tp_moves *moves, uint64_t time_ns, const struct tp_work *next);
void tp_moves_release(struct tp_moves *moves);
