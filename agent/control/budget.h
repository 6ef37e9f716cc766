// When to record under TPAGENT_BUDGET.
//
// Time is cut into cycles, each with one window at a random place, so every launch of a cycle has the same
// chance of being recorded, whatever the program's rhythm. The inverse of that chance is the window's weight.
#pragma once

#include "agent/core/base.h"

// For the control thread.
// Begins a new cycle, after a time without windows.
void tp_budget_restart(uint64_t now_ns);
// Whether records should be on now. Brings wake_ns forward to the next change.
bool tp_budget_is_open(uint64_t now_ns, uint64_t *wake_ns);
// Records really went on or off at that time.
void tp_budget_switched(bool on, uint64_t time_ns);

struct tp_budget_load {
    uint64_t runs;
    // The host's work only delays the program when the GPU is waiting for it.
    uint64_t awaited_launches;
    uint64_t nodes_of_awaited_replays;
    bool has_replays;
};

// For the writer: what it has recorded since the last call.
void tp_budget_observe(struct tp_budget_load load);
