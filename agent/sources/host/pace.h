// How often the sampler samples: a pure function of what its rounds cost and of how long the GPU has been
// left alone.
#pragma once

#include "agent/core/base.h"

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
