// Requests to the control thread, from any thread. It is the only way from a lower layer to that one.
#pragma once

#include "agent/core/worker.h"

// What the writer has recorded, from which the budget works out the cost of recording.
struct tp_recorded_load {
    uint64_t runs;
    // The host's work only delays the program when the GPU is waiting for it.
    uint64_t awaited_launches;
    uint64_t nodes_of_awaited_replays;
    uint64_t replayed_runs;
};

struct tp_mailbox {
    struct tp_worker worker;
    // The lowest bit says whether recording is paused. The rest is when that flips, or 0.
    _Atomic uint64_t pause;
    // When the window that was last asked for under TPAGENT_EVERY may close.
    _Atomic uint64_t requested_until_ns;
    // The program may have stalled, and only a window can tell.
    atomic_bool suspects_stall;
    atomic_bool failed;
    atomic_bool flush_wanted;
    // Libraries may be torn down at any moment, so sources are called only to drain them.
    atomic_bool exiting;
    _Atomic uint64_t drain_deadline_ns;
    _Atomic uint64_t runs, awaited_launches, nodes_of_awaited_replays, replayed_runs;
};

extern struct tp_mailbox tp_mailbox;

// These wait, for a second at most, until the change is in force.
// With a duration, the opposite takes over after that long.
void tp_post_pause(bool paused, uint64_t duration_ns);
// Under TPAGENT_EVERY: ends a pause, and asks for a window that lasts at least that long.
void tp_post_window(uint64_t duration_ns);
// Something that control asks about has changed, such as a guest profiler's needs.
void tp_post_change(void);
// Returns once the records of finished kernels are on their way to the writer.
void tp_post_flush(void);

// A source is gone for good.
void tp_post_failure(void);
void tp_post_load(struct tp_recorded_load load);
// For the control thread: the load that was posted since its last call.
struct tp_recorded_load tp_take_load(void);
