#include "converters/util/parallel.h"

#include "converters/util/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

// The usual size, whatever ulimit says: demangling a long symbol needs megabytes.
#define STACK_BYTES ((size_t)8 << 20)

struct jobs {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, size_t job, size_t worker);
    void *context;
};

struct worker {
    pthread_t thread;
    size_t index;
    struct jobs *jobs;
};

size_t tp_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static void *take_jobs(void *argument)
{
    const struct worker *worker = argument;
    struct jobs *jobs = worker->jobs;
    for (size_t job; (job = atomic_fetch_add(&jobs->next, 1)) < jobs->count;)
        jobs->work(jobs->context, job, worker->index);
    return NULL;
}

void tp_parallel_for(size_t job_count, size_t worker_count,
                     void (*work)(void *context, size_t job, size_t worker), void *context)
{
    struct jobs jobs = {.count = job_count, .work = work, .context = context};
    worker_count = TP_MIN(worker_count, job_count);
    struct worker *workers = tp_alloc(worker_count, sizeof *workers);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    // The caller is worker 0. The others do the jobs of a thread that cannot start.
    size_t started = 1;
    for (; started < worker_count; started++) {
        workers[started] = (struct worker){.index = started, .jobs = &jobs};
        if (pthread_create(&workers[started].thread, &attributes, take_jobs, &workers[started]) != 0)
            break;
    }
    take_jobs(&(struct worker){.jobs = &jobs});
    for (size_t i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_attr_destroy(&attributes);
    free(workers);
}
