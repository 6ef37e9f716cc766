#include "agent/core/thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_CACHED_BYTES = 12 << 20,
    // A thread with less is not the one to blame, and keeps its caches.
    SMALL_CACHE_BYTES = 32 << 10,
};

static _Thread_local struct tp_thread *current;
static _Atomic(struct tp_thread *) threads;
static pthread_key_t exit_key;
static bool has_exit_key;
static _Atomic uint32_t code_epoch;
static _Atomic size_t cached_bytes;

void *tp_cached_new(struct tp_thread *thread, size_t size)
{
    struct tp_cached *entry = calloc(1, size);
    if (entry) {
        entry->size = size;
        thread->cached_bytes += size;
        tp_add_relaxed(&cached_bytes, size);
    }
    return entry;
}

void tp_cached_free(struct tp_thread *thread, struct tp_cached *entry)
{
    for (struct tp_cached *next; entry; entry = next) {
        next = entry->next;
        thread->cached_bytes -= entry->size;
        tp_add_relaxed(&cached_bytes, -entry->size);
        free(entry);
    }
}

static void free_own_chain(void *entry)
{
    tp_cached_free(current, entry);
}

static void clear_caches(struct tp_thread *thread)
{
    tp_hash_table_clear(&thread->kernels, free_own_chain);
    tp_hash_table_clear(&thread->native_stacks, free_own_chain);
}

void tp_thread_check_caches(struct tp_thread *thread)
{
    uint32_t epoch = tp_load_acquire(&code_epoch);
    if (epoch != thread->code_epoch ||
        (thread->cached_bytes > SMALL_CACHE_BYTES && tp_load_relaxed(&cached_bytes) > MAX_CACHED_BYTES)) {
        clear_caches(thread);
        thread->code_epoch = epoch;
    }
}

void tp_invalidate_thread_caches(void)
{
    atomic_fetch_add(&code_epoch, 1);
}

static void release(void *state)
{
    struct tp_thread *thread = state;
    tp_chunks_close(&thread->cursor);
    clear_caches(thread);
    tp_bytes_free(&thread->ranges);
    tp_bytes_free(&thread->range_texts);
    tp_bytes_free(&thread->collected);
    thread->ranges_over_limit = 0;
    thread->call = (struct tp_driver_call){0};
    thread->busy = false;
    tp_store_relaxed(&thread->unpublished_launch, 0);
    current = NULL;
    tp_store_release(&thread->taken, false);
}

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, release) == 0;
}

__attribute__((noinline)) static struct tp_thread *adopt_state(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    if (!has_exit_key)
        return NULL;
    struct tp_thread *thread = tp_threads();
    while (thread && (tp_load_relaxed(&thread->taken) || atomic_exchange(&thread->taken, true)))
        thread = thread->next;
    if (!thread) {
        thread = aligned_alloc(alignof(struct tp_thread), sizeof *thread);
        if (!thread)
            return NULL;
        *thread = (struct tp_thread){.taken = true, .next = tp_threads()};
        while (!atomic_compare_exchange_weak(&threads, &thread->next, thread))
            continue;
    }
    thread->id = (uint32_t)gettid();
    current = thread;
    if (pthread_setspecific(exit_key, thread) != 0)
        release(thread);
    return current;
}

struct tp_thread *tp_thread(void)
{
    return current ? current : adopt_state();
}

struct tp_thread *tp_threads(void)
{
    return tp_load_acquire(&threads);
}

void tp_threads_reset(void)
{
    if (current) {
        current->id = (uint32_t)gettid();
        current->cursor = (struct tp_chunk_cursor){0};
    }
}
