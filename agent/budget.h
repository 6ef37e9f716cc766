// When to record under TPAGENT_BUDGET.
//
// Time is cut into cycles, each with one window at a random place, so every launch of a cycle has the same
// chance of being recorded, whatever the program's rhythm. The inverse of that chance is the window's weight.
#pragma once

#include "agent/base/base.h"

// For the control thread.
// Begins a new cycle, after a time without windows.
void tp_budget_restart(uint64_t now_ns);
// Whether records should be on now. Brings wake_ns forward to the next change.
bool tp_budget_is_open(uint64_t now_ns, uint64_t *wake_ns);
// Records really went on or off at that time.
void tp_budget_switched(bool on, uint64_t time_ns);

// For the writer: recorded runs, and those of them for which the GPU had been waiting.
void tp_budget_observe(uint64_t runs, uint64_t awaited_launches);
