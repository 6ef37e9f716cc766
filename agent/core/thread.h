// The agent's state for one thread of the program. Only that thread uses it, but for the atomic fields.
#pragma once

#include "agent/core/channel/chunks.h"

#include <stdalign.h>

struct tp_thread {
    alignas(64) uint32_t id;
    // The correlation id of a launch whose record is not published yet, or 0.
    _Atomic uint32_t unpublished_launch;
    struct tp_chunk_cursor cursor;
    // Called once, when this thread's next launch has been recorded.
    void (*after_next_launch)(void);
    atomic_bool taken;
    struct tp_thread *next;
    alignas(16) uint8_t parts[];
};

// The calling thread's state, made on first use. NULL when memory ran out.
struct tp_thread *tp_thread(void);

// All states, linked by next. They are reused and never freed, so any thread may walk the list.
struct tp_thread *tp_threads(void);

// For a forked child: the other threads are gone, and this one's chunk is no longer its own.
void tp_threads_reset(void);

struct tp_thread_part {
    size_t offset;
    void (*release)(void *part);
    struct tp_thread_part *next;
};

void tp_thread_add_part(struct tp_thread_part *part, size_t size);

// Gives a module a private TYPE in every thread's state, which starts zeroed and is reached as NAME(thread).
// RELEASE, unless NULL, runs when the thread ends, and leaves the part fit for the next thread.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TP_THREAD_PART(NAME, TYPE, RELEASE)                                                                  \
    static struct tp_thread_part NAME##_part = {.release = RELEASE};                                         \
    __attribute__((constructor)) static void add_##NAME(void)                                                \
    {                                                                                                        \
        tp_thread_add_part(&NAME##_part, sizeof(TYPE));                                                      \
    }                                                                                                        \
    static inline TYPE *NAME(struct tp_thread *thread)                                                       \
    {                                                                                                        \
        return (TYPE *)(thread->parts + NAME##_part.offset);                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)
