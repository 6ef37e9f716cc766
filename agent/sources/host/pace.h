// How often the sampler samples: a pure function of what its rounds cost and of how long the GPU has been
// left alone, or between windows how long the step has lasted.
#pragma once

#include "agent/core/base.h"
#include "common/step_count.h"

#define TP_SAMPLE_PERIOD (5 * TP_MILLISECOND)

// The mean time until the next round. round_cpu_ns is a round's CPU time, with its share of sleeping and
// waking, and quiet_ns the time since the program last called the driver.
static inline uint64_t tp_sample_period(uint64_t round_cpu_ns, uint64_t quiet_ns)
{
    enum {
        // 0.9% of a core.
        PERIOD_OVER_COST = 111,
        // An idle server must not fill its trace, and a thousand samples describe a pause of any length.
        QUIET_OVER_PERIOD = 1000,
    };
    return tp_max(TP_SAMPLE_PERIOD, tp_max(round_cpu_ns * PERIOD_OVER_COST, quiet_ns / QUIET_OVER_PERIOD));
}

// The mean time from one look at the steps to the next, between windows. A look that takes no sample is
// cheap.
static inline uint64_t tp_look_period(uint64_t look_cpu_ns)
{
    enum {
        // 0.6% of a core, which leaves the rest of 1% to the agent's other threads.
        PERIOD_OVER_COST = 167,
    };
    return tp_max(2 * TP_SAMPLE_PERIOD, look_cpu_ns * PERIOD_OVER_COST);
}

// The least time from one sample to the next, between windows. open_ns is how long the step has lasted.
static inline uint64_t tp_flight_period(struct tp_step_count steps, uint64_t open_ns)
{
    enum {
        // An evaluation of ten minutes has a thousand samples.
        OPEN_OVER_PERIOD = 128,
    };
    // A shut-down may follow the longest rest.
    return tp_min(open_ns / OPEN_OVER_PERIOD, steps.has_no_work ? 250 * TP_MILLISECOND : UINT64_MAX);
}

// Whether steps are so short, and the last so recent, that nothing can have stalled yet. A stall is then most
// of its step, and the next look finds it.
static inline bool tp_steps_are_brisk(struct tp_step_count steps, uint64_t looked_ns)
{
    return steps.last_ns > looked_ns && steps.period_ns < 2 * TP_SAMPLE_PERIOD;
}
