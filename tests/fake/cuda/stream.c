// Streams: each runs its work in order and in real time, and has a queue of bounded depth.
#include "tests/fake/cuda/driver.h"

#include <errno.h>

enum {
    HALF_QUEUE_DEPTH = 1024,
    // Long enough for a program to queue work behind a kernel that will fault.
    FAULT_DELAY_NS = 50000000,
};

static struct pool stream_pool = {.size = sizeof(struct CUstream_st)};
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static CUstream streams;

CUstream stream_new(CUcontext context)
{
    static uint32_t next_id = 7;
    CUstream stream = pool_take(&stream_pool);
    pthread_mutex_init(&stream->lock, NULL);
    stream->context = context;
    pthread_mutex_lock(&list_lock);
    stream->id = next_id++;
    stream->next = streams;
    streams = stream;
    pthread_mutex_unlock(&list_lock);
    return stream;
}

CUstream stream_resolve(CUstream stream, bool per_thread)
{
    static _Thread_local CUstream own[MAX_DEVICES];
    CUcontext context = context_current();
    if (stream == CU_STREAM_PER_THREAD || (!stream && per_thread)) {
        if (!own[context->device])
            own[context->device] = stream_new(context);
        return own[context->device];
    }
    return stream && stream != CU_STREAM_LEGACY ? stream : context->default_stream;
}

static void wait_until(uint64_t time)
{
    struct timespec until = {.tv_sec = (time_t)(time / 1000000000), .tv_nsec = (long)(time % 1000000000)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        ;
}

// Gives the work its times, and returns when the queue has room again.
static uint64_t schedule(CUstream stream, struct fake_work *work, uint64_t duration)
{
    uint64_t now = fake_now();
    uint64_t room = 0;
    pthread_mutex_lock(&stream->lock);
    work->start = stream->busy_until > now ? stream->busy_until : now;
    if (duration == FAKE_ASSERT) {
        stream->context->fault_ns = stream->busy_until = work->start + FAULT_DELAY_NS;
        stream->context->fault = (CUresult)fake_load(FAKE_fault_code);
        work->end = FAKE_ENDLESS;
        work->faults = true;
    } else if (duration == FAKE_ENDLESS || work->start == FAKE_ENDLESS) {
        stream->busy_until = work->end = FAKE_ENDLESS;
    } else {
        stream->busy_until = work->end = work->start + duration;
        if (++stream->submitted % HALF_QUEUE_DEPTH == 0) {
            room = stream->queue_head_end;
            stream->queue_head_end = work->end;
        }
    }
    pthread_mutex_unlock(&stream->lock);
    return room > now ? room : 0;
}

void stream_submit(CUstream stream, const struct operation *operation, uint32_t correlation)
{
    if (stream->recaptured) {
        stream->recaptured = graph_overwrite(stream->recaptured, operation);
        return;
    }
    if (stream->capture) {
        graph_add(stream->capture, operation);
        return;
    }
    struct fake_work work = operation->work;
    if (work.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        fake_add(FAKE_runs, 1);
    // Work behind a fault is accepted, and no record of it ever comes.
    if (stream->context->fault)
        return;
    work.correlation = correlation;
    work.device = (uint32_t)stream->context->device;
    work.context = stream->context->id;
    work.stream = stream->id;
    uint64_t room = schedule(stream, &work, operation->duration);
    struct fake_hooks *hooks = atomic_load_explicit(&fake_hooks, memory_order_acquire);
    if (hooks && !thread_is_lost())
        hooks->work(&work);
    if (room)
        wait_until(room);
}

static uint64_t busy_until(CUstream stream)
{
    pthread_mutex_lock(&stream->lock);
    uint64_t time = stream->busy_until;
    pthread_mutex_unlock(&stream->lock);
    return time;
}

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
    CUresult result = context_status();
    if (!result)
        *stream = stream_new(context_current());
    return result;
}

CUresult cuStreamQuery(CUstream stream)
{
    CUresult result = context_status();
    if (result)
        return result;
    return busy_until(stream_resolve(stream, false)) > fake_now() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult stream_wait(CUstream stream)
{
    if (!context_status())
        wait_until(busy_until(stream_resolve(stream, false)));
    return context_status();
}

CUresult context_wait(void)
{
    if (context_status())
        return context_status();
    pthread_mutex_lock(&list_lock);
    CUstream first = streams;
    pthread_mutex_unlock(&list_lock);
    for (CUstream stream = first; stream; stream = stream->next)
        if (stream->context == context_current())
            wait_until(busy_until(stream));
    return context_status();
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(cuStreamSynchronize, stream);
    return call_exit(&call, stream_wait(stream));
}

CUresult cuCtxSynchronize(void)
{
    struct call call;
    call_enter(&call, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, "cuCtxSynchronize", NULL, NULL);
    return call_exit(&call, context_wait());
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    CUresult result = context_status();
    bool capturing = !result && stream_resolve(stream, false)->capture;
    *status = capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return result;
}
