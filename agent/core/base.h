// Small things that every part of the agent uses. Callable from any thread.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define TP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TP_MILLISECOND UINT64_C(1000000)
#define TP_SECOND UINT64_C(1000000000)

// For values that order nothing else: counters, and flags whose staleness is harmless.
#define tp_load_relaxed(atomic) atomic_load_explicit(atomic, memory_order_relaxed)
#define tp_store_relaxed(atomic, value) atomic_store_explicit(atomic, value, memory_order_relaxed)
#define tp_add_relaxed(atomic, amount) ((void)atomic_fetch_add_explicit(atomic, amount, memory_order_relaxed))
// A thread that acquires a released value also sees all that was written before the release.
#define tp_store_release(atomic, value) atomic_store_explicit(atomic, value, memory_order_release)
#define tp_load_acquire(atomic) atomic_load_explicit(atomic, memory_order_acquire)

static inline uint64_t tp_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * TP_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t tp_now(void)
{
    return tp_clock_ns(CLOCK_MONOTONIC);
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

static inline bool tp_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool tp_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static inline const char *tp_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
