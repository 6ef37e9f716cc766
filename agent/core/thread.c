#include "agent/core/thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static _Thread_local struct tp_thread *current;

static struct {
    _Atomic(struct tp_thread *) first;
    pthread_key_t exit_key;
    bool has_exit_key;
    // Complete once the library is loaded, and so before any thread has a state.
    struct tp_thread_part *parts;
    size_t part_bytes;
} threads;

void tp_thread_add_part(struct tp_thread_part *part, size_t size)
{
    part->offset = threads.part_bytes;
    part->next = threads.parts;
    threads.parts = part;
    threads.part_bytes += (size + 15) & ~(size_t)15;
}

static void release(void *state)
{
    struct tp_thread *thread = state;
    for (const struct tp_thread_part *part = threads.parts; part; part = part->next)
        if (part->release)
            part->release(thread->parts + part->offset);
    tp_chunks_close(&thread->cursor);
    tp_store_relaxed(&thread->unpublished_launch, 0);
    current = NULL;
    // Pairs with the exchange in adopt_state.
    tp_store_release(&thread->taken, false);
}

static void make_exit_key(void)
{
    threads.has_exit_key = pthread_key_create(&threads.exit_key, release) == 0;
}

__attribute__((noinline)) static struct tp_thread *adopt_state(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    if (!threads.has_exit_key)
        return NULL;
    struct tp_thread *thread = tp_threads();
    while (thread && (tp_load_relaxed(&thread->taken) || atomic_exchange(&thread->taken, true)))
        thread = thread->next;
    if (!thread) {
        size_t size = (sizeof *thread + threads.part_bytes + 63) & ~(size_t)63;
        thread = aligned_alloc(alignof(struct tp_thread), size);
        if (!thread)
            return NULL;
        memset(thread, 0, size);
        *thread = (struct tp_thread){.taken = true, .next = tp_threads()};
        while (!atomic_compare_exchange_weak(&threads.first, &thread->next, thread))
            continue;
    }
    thread->id = (uint32_t)gettid();
    current = thread;
    if (pthread_setspecific(threads.exit_key, thread) != 0)
        release(thread);
    return current;
}

struct tp_thread *tp_thread(void)
{
    return current ? current : adopt_state();
}

struct tp_thread *tp_threads(void)
{
    return tp_load_acquire(&threads.first);
}

void tp_threads_reset(void)
{
    if (current) {
        current->id = (uint32_t)gettid();
        current->cursor = (struct tp_chunk_cursor){0};
    }
}
