#include "converters/util/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

// The usual size, whatever ulimit says: demangling a long symbol needs megabytes.
#define STACK_BYTES ((size_t)8 << 20)

struct jobs {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, size_t job);
    void *context;
};

static void *take_jobs(void *argument)
{
    struct jobs *jobs = argument;
    for (size_t job; (job = atomic_fetch_add(&jobs->next, 1)) < jobs->count;)
        jobs->work(jobs->context, job);
    return NULL;
}

void tp_parallel_for(size_t job_count, void (*work)(void *context, size_t job), void *context)
{
    struct jobs jobs = {.count = job_count, .work = work, .context = context};
    cpu_set_t cores;
    size_t core_count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    size_t worker_count = TP_MIN(core_count, job_count);
    TP_FREED pthread_t *threads = tp_alloc(worker_count, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    // The caller works too, so the jobs get done even if no thread can start.
    size_t started = 0;
    while (started + 1 < worker_count &&
           pthread_create(&threads[started], &attributes, take_jobs, &jobs) == 0)
        started++;
    take_jobs(&jobs);
    while (started)
        pthread_join(threads[--started], NULL);
    pthread_attr_destroy(&attributes);
}
