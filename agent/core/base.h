// Small things that every part of the agent uses. Callable from any thread.
#pragma once

#include "common/clock.h"
#include "common/count.h"
#include "common/text.h"

#include <stdatomic.h>
#include <stddef.h>

#define TP_MILLISECOND ((uint64_t)TP_NS_PER_MS)
#define TP_SECOND ((uint64_t)TP_NS_PER_SECOND)

// For values that order nothing else: counters, and flags whose staleness is harmless.
#define tp_load_relaxed(atomic) atomic_load_explicit(atomic, memory_order_relaxed)
#define tp_store_relaxed(atomic, value) atomic_store_explicit(atomic, value, memory_order_relaxed)
#define tp_add_relaxed(atomic, amount) ((void)atomic_fetch_add_explicit(atomic, amount, memory_order_relaxed))
// A thread that acquires a released value also sees all that was written before the release.
#define tp_store_release(atomic, value) atomic_store_explicit(atomic, value, memory_order_release)
#define tp_load_acquire(atomic) atomic_load_explicit(atomic, memory_order_acquire)

static inline uint64_t tp_now(void)
{
    return (uint64_t)tp_monotonic_ns();
}

static inline uint64_t tp_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t tp_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

// Combines two values into a well-spread key. Keys are never 0, which stands for "none".
static inline uint64_t tp_mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) | UINT64_C(1) << 63;
}
