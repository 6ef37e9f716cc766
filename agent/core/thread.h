// The agent's state for one thread of the program. Only that thread uses it, but for the atomic fields.
#pragma once

#include "agent/core/bytes.h"
#include "agent/core/channel/chunks.h"
#include "agent/core/hash_table.h"

#include <stdalign.h>

// The driver call that the thread is in.
struct tp_driver_call {
    uint32_t mode;
    uint64_t time_ns;
    enum {
        TP_CALL_NONE,
        TP_CALL_LAUNCH,
        TP_CALL_LOAD,
        TP_CALL_LOAD_LIBRARY,
        TP_CALL_INSTANTIATE,
    } kind;
    // The graph node that a capture made of this launch.
    uint64_t node;
};

struct tp_thread {
    alignas(64) uint32_t id;
    // Inside a callback. A callback that the agent's own work sets off does nothing but count.
    bool busy;
    bool exiting;
    struct tp_driver_call call;
    uint32_t last_correlation;
    struct tp_chunk_cursor cursor;
    // The correlation id of a launch whose record is not published yet, or 0.
    _Atomic uint32_t unpublished_launch;
    // The control thread's own: the launch that was under way when recording ended.
    uint32_t last_recorded_launch;
    atomic_bool reading_python;

    // Emptied when code is unloaded, since its addresses and handles get reused.
    uint32_t code_epoch;
    size_t cached_bytes;
    struct tp_hash_table kernels;
    struct tp_hash_table native_stacks;

    // Open NVTX ranges.
    struct tp_bytes ranges;
    struct tp_bytes range_texts;
    uint32_t ranges_over_limit;
    // What the resource callbacks reported during a load or instantiate call.
    struct tp_bytes collected;
    uint64_t loaded_module;

    atomic_bool taken;
    struct tp_thread *next;
};

// The calling thread's state, made on first use. NULL when memory ran out.
struct tp_thread *tp_thread(void);

// All states, in use or not, linked by next. They are reused and never freed, so any thread may walk the
// list.
struct tp_thread *tp_threads(void);

// An entry of a thread's caches starts with this. Entries with one key form a chain.
struct tp_cached {
    struct tp_cached *next;
    size_t size;
};

// Zeroed, and counted against the cap that all threads share. NULL when memory ran out.
void *tp_cached_new(struct tp_thread *thread, size_t size);
// Frees the whole chain.
void tp_cached_free(struct tp_thread *thread, struct tp_cached *entry);
// Empties the caches if they are stale or too large. Call it while holding no entry.
void tp_thread_check_caches(struct tp_thread *thread);
// From any thread: device or host code was unloaded.
void tp_invalidate_thread_caches(void);

// For a forked child: the other threads are gone, and this one's chunk is no longer its own.
void tp_threads_reset(void);
