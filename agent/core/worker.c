#include "agent/core/worker.h"

#include "agent/core/log.h"

#include <signal.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

static struct timespec as_timespec(uint64_t time_ns)
{
    return (struct timespec){(time_t)(time_ns / TP_SECOND), (long)(time_ns % TP_SECOND)};
}

void tp_sleep(uint64_t duration_ns)
{
    struct timespec duration = as_timespec(duration_ns);
    nanosleep(&duration, NULL);
}

bool tp_lock_by(pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = as_timespec(deadline_ns);
    if (pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &deadline) != 0)
        return false;
#ifdef __SANITIZE_THREAD__
    // GCC 12's ThreadSanitizer does not know that call.
    __tsan_mutex_pre_lock(lock, __tsan_mutex_try_lock);
    __tsan_mutex_post_lock(lock, __tsan_mutex_try_lock, 0);
#endif
    return true;
}

bool tp_worker_start(struct tp_worker *worker, const char *name, void *(*run)(void *))
{
    sem_init(&worker->wake, 0, 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        tp_error_once("not recording: cannot start a thread");
        return false;
    }
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    // Pairs with tp_worker_wake, which must find the semaphore ready.
    tp_store_release(&worker->started, true);
    return true;
}

void tp_worker_wake(struct tp_worker *worker)
{
    if (tp_load_acquire(&worker->started))
        sem_post(&worker->wake);
}

uint64_t tp_worker_ask(struct tp_worker *worker)
{
    uint64_t ticket = atomic_fetch_add(&worker->asked, 1) + 1;
    tp_worker_wake(worker);
    return ticket;
}

bool tp_worker_has_served(struct tp_worker *worker, uint64_t ticket)
{
    return tp_load_acquire(&worker->served) >= ticket;
}

bool tp_worker_ask_and_wait(struct tp_worker *worker, uint64_t deadline_ns)
{
    uint64_t ticket = tp_worker_ask(worker);
    while (!tp_worker_has_served(worker, ticket)) {
        if (!tp_load_acquire(&worker->started) || tp_now() >= deadline_ns)
            return false;
        tp_sleep(TP_MILLISECOND / 10);
    }
    return true;
}

uint64_t tp_worker_sleep(struct tp_worker *worker, uint64_t deadline_ns)
{
    struct timespec deadline = as_timespec(deadline_ns);
    if (sem_clockwait(&worker->wake, CLOCK_MONOTONIC, &deadline) == 0)
        while (sem_trywait(&worker->wake) == 0)
            continue;
    return atomic_load(&worker->asked);
}

void tp_worker_serve(struct tp_worker *worker, uint64_t ticket)
{
    // Pairs with tp_worker_has_served: the asker sees what the round did.
    tp_store_release(&worker->served, ticket);
}
