// Counts the program's steps without CUPTI, and can hold the stepping thread at the end of one. There it is
// outside CUDA, which is where CUPTI is best switched. A hold has a deadline, so it cannot hang the program.
#pragma once

#include "agent/core/base.h"

// The higher kinds tell steps better. While one recurs, the lower ones are ignored.
enum tp_step_sign {
    TP_STEP_SIGN_REPLAY,
    TP_STEP_SIGN_OPTIMIZER,
    TP_STEP_SIGN_RANGE,
};

struct tp_step_count {
    uint64_t count;
    uint64_t last_ns;
    // The longer of the last two steps, or 0.
    uint64_t period_ns;
};

// How long the next step may take before the steps count as having stopped.
static inline uint64_t tp_step_patience(struct tp_step_count steps)
{
    return 3 * steps.period_ns + 250 * TP_MILLISECOND;
}

static inline bool tp_steps_go_on(struct tp_step_count steps, uint64_t now_ns)
{
    return steps.period_ns && now_ns < steps.last_ns + tp_step_patience(steps);
}

// For the program's threads, outside any call into CUDA. Returns whether the thread was held.
bool tp_step_clock_tick(enum tp_step_sign sign, uint64_t key, uint64_t time_ns);

// From any thread.
struct tp_step_count tp_step_clock_read(void);

// For the control thread. Holds the thread that ends that step or a later one, and wakes the control thread
// then. 0 holds none. A thread that is held already goes on.
void tp_step_clock_hold(uint64_t step, uint64_t patience_ns);
bool tp_step_clock_holds(void);
