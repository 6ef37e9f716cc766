#include "agent/context/nvtx/lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void tp_nvtx_lock(void)
{
    pthread_mutex_lock(&lock);
}

void tp_nvtx_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void hold_across_forks(void)
{
    pthread_atfork(tp_nvtx_lock, tp_nvtx_unlock, tp_nvtx_unlock);
}

void tp_nvtx_lock_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_across_forks);
}
