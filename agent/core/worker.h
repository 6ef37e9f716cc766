// A background thread that the program's threads can wake and wait for. Asking takes no lock, so it is safe
// from an exit handler that interrupted the agent, and every wait has a deadline.
#pragma once

#include "agent/core/base.h"

#include <pthread.h>
#include <semaphore.h>

struct tp_worker {
    sem_t wake;
    atomic_bool started;
    _Atomic uint64_t asked;
    _Atomic uint64_t served;
};

// The thread has every signal blocked, so that none meant for the program lands on it.
// False after an error message.
bool tp_worker_start(struct tp_worker *worker, const char *name, void *(*run)(void *));

void tp_worker_wake(struct tp_worker *worker);

// Wakes the worker. The returned ticket is served after a round of its work that began after this call.
uint64_t tp_worker_ask(struct tp_worker *worker);
bool tp_worker_has_served(struct tp_worker *worker, uint64_t ticket);
bool tp_worker_ask_and_wait(struct tp_worker *worker, uint64_t deadline_ns);

// For the worker itself: sleeps until woken or the deadline, and returns the ticket to serve after this
// round.
uint64_t tp_worker_sleep(struct tp_worker *worker, uint64_t deadline_ns);
void tp_worker_serve(struct tp_worker *worker, uint64_t ticket);

void tp_sleep(uint64_t duration_ns);
bool tp_lock_by(pthread_mutex_t *lock, uint64_t deadline_ns);
