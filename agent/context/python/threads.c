#include "agent/context/python/threads.h"

struct published {
    _Atomic(const char *) state;
    _Atomic pthread_t handle;
    _Atomic uint32_t id;
    _Atomic uint32_t driver_calls;
};

static void withdraw(void *published)
{
    tp_store_relaxed(&((struct published *)published)->state, NULL);
}

TP_THREAD_PART(published_by, struct published, withdraw)

void tp_python_thread_note(struct tp_thread *thread, const char *state, bool is_in_driver)
{
    struct published *published = published_by(thread);
    tp_store_relaxed(&published->driver_calls, tp_load_relaxed(&published->driver_calls) + is_in_driver);
    if (!state || state == tp_load_relaxed(&published->state))
        return;
    tp_store_relaxed(&published->handle, pthread_self());
    tp_store_relaxed(&published->id, thread->id);
    // Pairs with tp_python_thread_of, which then sees this thread's handle and id, and not its predecessor's.
    tp_store_release(&published->state, state);
}

struct tp_python_thread tp_python_thread_of(struct tp_thread *thread)
{
    struct published *published = published_by(thread);
    const char *state = tp_load_acquire(&published->state);
    return (struct tp_python_thread){state, tp_load_relaxed(&published->handle),
                                     tp_load_relaxed(&published->id),
                                     tp_load_relaxed(&published->driver_calls)};
}
