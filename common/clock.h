#pragma once

#include <stdint.h>
#include <time.h>

#define TP_NS_PER_MS INT64_C(1000000)
#define TP_NS_PER_SECOND INT64_C(1000000000)

static inline int64_t tp_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * TP_NS_PER_SECOND + now.tv_nsec;
}

static inline int64_t tp_monotonic_ns(void)
{
    return tp_clock_ns(CLOCK_MONOTONIC);
}
