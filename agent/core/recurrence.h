// How long the program takes to come round to the same kernel or graph again. That sizes a window where no
// step is marked: a loop that mostly waits for the GPU launches nothing for a long time.
#pragma once

#include "agent/core/base.h"

struct tp_recurrence {
    uint64_t start_ns;
    // The latest launch, or start_ns.
    uint64_t last_ns;
    // The longest time between two launches of one thing, or from start_ns to its first.
    uint64_t longest_ns;
    // Those that CUPTI has reported.
    uint64_t runs;
};

// For the control thread.
void tp_recurrence_restart(uint64_t now_ns);
struct tp_recurrence tp_recurrence_read(void);
// From any thread. They take no lock: where two race, a time may come out a little short.
void tp_recurrence_note_launch(uint64_t handle, uint64_t time_ns);
// It was made just now, so the time until its first launch is no part of a turn.
void tp_recurrence_note_new(uint64_t handle, uint64_t time_ns);
void tp_recurrence_note_runs(uint64_t count);
