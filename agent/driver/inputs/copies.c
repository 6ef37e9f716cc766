#include "agent/driver/inputs/copies.h"

#include "agent/core/worker.h"

#include <pthread.h>

// Earlier work may itself wait for something that this thread has yet to launch.
#define PATIENCE (10 * TP_SECOND)

enum {
    MAX_STREAMS = 64,
};

static struct {
    pthread_mutex_t lock;
    // One for each context there has been. An entry is filled before the count is released.
    struct {
        _Atomic(CUcontext) context;
        CUstream stream;
        uint32_t id;
    } all[MAX_STREAMS];
    _Atomic size_t count;
    atomic_bool has_waited_in_vain;
} own = {.lock = PTHREAD_MUTEX_INITIALIZER};

static CUstream own_stream(const struct tp_coming_launch *launch)
{
    pthread_mutex_lock(&own.lock);
    size_t at = 0;
    while (at < own.count && own.all[at].context != launch->context)
        at++;
    if (at == own.count && at < MAX_STREAMS &&
        TP_DRIVER(cuStreamCreate, &own.all[at].stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS) {
        own.all[at].context = launch->context;
        own.all[at].id = launch->stream_id(launch->context, own.all[at].stream);
        tp_store_release(&own.count, at + 1);
    }
    CUstream stream = at < own.count ? own.all[at].stream : NULL;
    pthread_mutex_unlock(&own.lock);
    return stream;
}

const char *tp_await_earlier_work(const struct tp_coming_launch *launch)
{
    uint64_t deadline_ns = tp_now() + (tp_load_relaxed(&own.has_waited_in_vain) ? PATIENCE / 100 : PATIENCE);
    CUresult result;
    while ((result = TP_DRIVER(cuStreamQuery, launch->stream)) == CUDA_ERROR_NOT_READY &&
           tp_now() < deadline_ns)
        tp_sleep(TP_MILLISECOND / 10);
    if (result != CUDA_ERROR_NOT_READY)
        return result == CUDA_SUCCESS ? NULL : "the stream has failed";
    tp_store_relaxed(&own.has_waited_in_vain, true);
    return "the stream's earlier work did not finish in time";
}

const char *tp_copy_from_device(const struct tp_coming_launch *launch, uint64_t address, size_t size,
                                void *to)
{
    CUstream stream = own_stream(launch);
    bool is_copied = stream && TP_DRIVER(cuMemcpyDtoHAsync_v2, to, address, size, stream) == CUDA_SUCCESS &&
                     TP_DRIVER(cuStreamSynchronize, stream) == CUDA_SUCCESS;
    return is_copied ? NULL : "the driver refused to copy it";
}

bool tp_is_own_stream(uint32_t id)
{
    for (size_t i = tp_load_acquire(&own.count); i-- > 0;)
        if (own.all[i].id == id)
            return true;
    return false;
}

void tp_own_stream_ends_with(CUcontext context)
{
    for (size_t i = tp_load_acquire(&own.count); i-- > 0;)
        if (own.all[i].context == context)
            own.all[i].context = NULL;
}
