// When to record under TPAGENT_BUDGET.
//
// Time is cut into cycles, each with one window at a random place, so every launch of a cycle has the same
// chance of being recorded, whatever the program's rhythm. The inverse of that chance is the window's weight.
#pragma once

#include "agent/core/mailbox.h"
#include "agent/core/mode.h"

struct tp_budget {
    // Of the program's time, or 0 without a budget.
    double share;
    uint64_t seed, draws;
    // CUPTI costs more than the share even between windows.
    bool is_unmet;
    struct tp_budget_window window;
    bool is_open, has_had_window, uses_graphs;
    struct {
        uint64_t start_ns, opens_ns, closes_ns, end_ns;
        double weight;
    } cycle;
    struct tp_recorded_load unbooked;
    // Decaying sums over past windows.
    double recorded_ns, recorded_cost, residual_cost, debt_ns;
};

struct tp_budget tp_budget_new(double share, uint64_t seed);
void tp_budget_observe(struct tp_budget *budget, struct tp_recorded_load load);
// Begins a new cycle, after a time without windows.
void tp_budget_restart(struct tp_budget *budget, uint64_t now_ns);
// Whether records should be on now. Brings wake_ns forward to the next change.
bool tp_budget_is_open(struct tp_budget *budget, uint64_t now_ns, uint64_t *wake_ns);
// Records really went on or off at that time.
void tp_budget_switched(struct tp_budget *budget, bool on, uint64_t time_ns);
