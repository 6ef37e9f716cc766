#include "agent/sources/host/conditions.h"

#include "agent/core/worker.h"
#include "agent/sources/host/memory.h"

enum {
    // Of a descriptor. On x86-64 the handlers lie at 760.
    SEARCHED_BYTES = 1024,
    ARGUMENT_WORDS = 4,
    // Nothing says when a thread has gone to sleep. With doubling pauses, these last four seconds.
    SEARCHES = 12,
};

struct probe {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    bool is_over;
};

bool tp_waits_within(size_t handlers_offset, pthread_t thread, const void *object, size_t size)
{
    const void *latest;
    struct _pthread_cleanup_buffer handler;
    const void *argument[ARGUMENT_WORDS];
    if (!tp_memory_read((void *)&latest, (const void *)(thread + handlers_offset), sizeof latest) ||
        !latest || !tp_memory_read(&handler, latest, sizeof handler) ||
        !tp_memory_read((void *)argument, handler.__arg, sizeof argument))
        return false;
    for (size_t i = 0; i < ARGUMENT_WORDS; i++)
        if ((uintptr_t)argument[i] - (uintptr_t)object < size)
            return true;
    return false;
}

static void *wait_until_over(void *argument)
{
    struct probe *probe = argument;
    pthread_mutex_lock(&probe->mutex);
    while (!probe->is_over)
        pthread_cond_wait(&probe->condition, &probe->mutex);
    pthread_mutex_unlock(&probe->mutex);
    return NULL;
}

static size_t search(pthread_t thread, const pthread_cond_t *condition)
{
    for (size_t offset = sizeof(void *); offset < SEARCHED_BYTES; offset += sizeof(void *))
        if (tp_waits_within(offset, thread, condition, sizeof(pthread_cond_t)))
            return offset;
    return 0;
}

size_t tp_find_cancellation_handlers(void)
{
    struct probe probe = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};
    pthread_t thread;
    if (pthread_create(&thread, NULL, wait_until_over, &probe) != 0)
        return 0;
    size_t offset = 0;
    for (unsigned i = 0; !offset && i < SEARCHES; i++) {
        tp_sleep(TP_MILLISECOND << i);
        offset = search(thread, &probe.condition);
    }
    pthread_mutex_lock(&probe.mutex);
    probe.is_over = true;
    pthread_cond_signal(&probe.condition);
    pthread_mutex_unlock(&probe.mutex);
    pthread_join(thread, NULL);
    return offset;
}
