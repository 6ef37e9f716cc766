#include "agent/sources/cupti/activity.h"

#include "agent/core/channel/queue.h"
#include "agent/core/hash_table.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/driver/filter.h"
#include "proto/hash.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    LARGE_BUFFER_BYTES = 512 << 10,
    MAX_LARGE_BUFFERS = 24,
    PREALLOCATED_BUFFERS = 4,
    // CUPTI takes a buffer for each launching thread, and there may be thousands.
    SMALL_BUFFER_BYTES = 16 << 10,
    ACTIVITIES_PER_MESSAGE = 512,
};

// Kernel records alone leak GPU memory under graphs that also hold copies or memsets. And when the last kind
// goes off, or the first one on, a thread that is inside a CUDA call loses its records or its correlation ids
// for good.
static const CUpti_ActivityKind permanent_kinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                                     CUPTI_ACTIVITY_KIND_MEMSET};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tp_hash_table buffers_out;
static uint8_t *spare_buffers[MAX_LARGE_BUFFERS];
static unsigned spare_count;
static unsigned large_count;
static _Atomic uint32_t out_count;
// The values in buffers_out.
static char unmarked, marked;
static _Atomic uint32_t marked_count;

static atomic_bool lent;
static atomic_bool on_guest_clock;
static _Atomic(CUpti_BuffersCallbackRequestFunc) guest_request;
static _Atomic(CUpti_BuffersCallbackCompleteFunc) guest_complete;
static _Atomic(CUpti_TimestampCallbackFunc) guest_clock;
static _Atomic uint32_t guest_out_count;
static _Atomic uint32_t guest_flushes;
static atomic_bool guest_is_exiting;

static bool guest_may_be_called(void)
{
    return !atomic_load(&guest_is_exiting) || atomic_load(&guest_flushes);
}

static void add_spare_buffer(void)
{
    uint8_t *buffer = large_count < MAX_LARGE_BUFFERS ? malloc(LARGE_BUFFER_BYTES) : NULL;
    if (buffer) {
        spare_buffers[spare_count++] = buffer;
        large_count++;
    }
}

static void recycle(uint8_t *buffer, size_t size)
{
    if (size == LARGE_BUFFER_BYTES)
        spare_buffers[spare_count++] = buffer;
    else
        free(buffer);
}

static void CUPTIAPI request_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    CUpti_BuffersCallbackRequestFunc guest = tp_load_acquire(&lent) ? tp_load_acquire(&guest_request) : NULL;
    if (guest && guest_may_be_called()) {
        guest(buffer, size, max_records);
        tp_add_relaxed(&guest_out_count, *buffer != NULL);
        return;
    }
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    if (!spare_count)
        add_spare_buffer();
    *max_records = 0;
    *size = spare_count ? LARGE_BUFFER_BYTES : SMALL_BUFFER_BYTES;
    *buffer = spare_count ? spare_buffers[--spare_count] : malloc(SMALL_BUFFER_BYTES);
    if (*buffer && !tp_hash_table_put(&buffers_out, (uintptr_t)*buffer, &unmarked)) {
        recycle(*buffer, *size);
        *buffer = NULL;
    }
    *size = *buffer ? *size : 0;
    tp_add_relaxed(&out_count, *buffer != NULL);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

static uint64_t define_geometry(const CUpti_ActivityKernel9 *kernel, const char *name)
{
    struct tp_geometry_message geometry = {
        .device = kernel->deviceId,
        .stream = kernel->streamId,
        .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        .block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
        .cluster = {kernel->clusterX, kernel->clusterY, kernel->clusterZ},
        .static_shared_bytes = (uint32_t)kernel->staticSharedMemory,
        .dynamic_shared_bytes = (uint32_t)kernel->dynamicSharedMemory,
        .registers = kernel->registersPerThread,
        .local_bytes = kernel->localMemoryPerThread,
    };
    size_t length = strnlen(name, TP_MAX_NAME_BYTES);
    uint64_t key = tp_mix(XXH3_64bits(&geometry, sizeof geometry), XXH3_64bits(name, length));
    if (tp_is_defined(key))
        return key;
    struct tp_bytes message = {0};
    tp_bytes_append(&message, &geometry, sizeof geometry);
    tp_bytes_append(&message, name, length);
    tp_bytes_append_text(&message, "");
    tp_define_once(TP_MESSAGE_GEOMETRY, key, &message);
    tp_bytes_free(&message);
    return key;
}

static Tpagent__TransferKind copy_kind(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_PEER_TO_PEER;
    default:
        return TPAGENT__TRANSFER_KIND__TRANSFER_KIND_OTHER_COPY;
    }
}

#define TRANSFER(record, kind)                                                                               \
    (struct tp_gpu_event)                                                                                    \
    {                                                                                                        \
        .start_ns = (record)->start, .end_ns = (record)->end, .bytes = (record)->bytes,                      \
        .graph = (record)->graphId, .stream = (record)->streamId, .device = (uint16_t)(record)->deviceId,    \
        .transfer_kind = (uint16_t)(kind)                                                                    \
    }

// Reads the CUDA 12.0 version of each record, which later versions only extend.
static bool condense(const CUpti_Activity *record, struct tp_gpu_event *activity)
{
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
        const char *name = kernel->name ? kernel->name : "";
        if (!tp_kernel_is_kept(name))
            return false;
        *activity = (struct tp_gpu_event){.geometry = define_geometry(kernel, name),
                                          .start_ns = kernel->start,
                                          .end_ns = kernel->end,
                                          .node = kernel->graphNodeId,
                                          .correlation = kernel->correlationId,
                                          .graph = kernel->graphId};
        return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *activity = TRANSFER(copy, copy_kind(copy->copyKind));
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *activity =
            TRANSFER((const CUpti_ActivityMemcpyPtoP4 *)record, copy_kind(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP));
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *activity =
            TRANSFER((const CUpti_ActivityMemset4 *)record, TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET);
        return true;
    default:
        return false;
    }
}

static void send_activities(const struct tp_gpu_event *activities, size_t count)
{
    if (!count || tp_send(TP_MESSAGE_ACTIVITIES, 0, activities, count * sizeof *activities))
        return;
    tp_warn_once("the writer cannot keep up: kernel runs are being dropped, and counted");
    for (size_t i = 0; i < count; i++)
        tp_add_relaxed(activities[i].geometry ? &tp_lost.overflow_runs : &tp_lost.transfers, 1);
}

static void count_dropped_records(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;
    if (tp_cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped) {
        tp_add_relaxed(&tp_lost.cupti_dropped, dropped);
        tp_warn_once("CUPTI dropped records; the trace counts them");
    }
}

static void read_buffer(uint8_t *buffer, size_t valid_size)
{
    struct tp_gpu_event activities[ACTIVITIES_PER_MESSAGE];
    size_t count = 0;
    CUpti_Activity *record = NULL;
    while (valid_size && tp_cupti.cuptiActivityGetNextRecord(buffer, valid_size, &record) == CUPTI_SUCCESS) {
        count += condense(record, &activities[count]);
        if (count == ACTIVITIES_PER_MESSAGE) {
            send_activities(activities, count);
            count = 0;
        }
    }
    send_activities(activities, count);
}

static void CUPTIAPI complete_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                     size_t valid_size)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    const char *ours = tp_hash_table_remove(&buffers_out, (uintptr_t)buffer);
    pthread_mutex_unlock(&lock);
    CUpti_BuffersCallbackCompleteFunc guest = tp_load_acquire(&guest_complete);
    if (ours) {
        read_buffer(buffer, valid_size);
        count_dropped_records(context, stream);
        pthread_mutex_lock(&lock);
        recycle(buffer, size);
        pthread_mutex_unlock(&lock);
        atomic_fetch_sub(&out_count, 1);
        atomic_fetch_sub(&marked_count, ours == &marked);
    } else if (guest && buffer) {
        if (guest_may_be_called())
            guest(context, stream, buffer, size, valid_size);
        atomic_fetch_sub(&guest_out_count, 1);
    }
    errno = saved_errno;
}

static bool succeeded(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        tp_error_once("not recording: CUPTI refuses to time kernels (%s)", tp_cupti_result_name(result));
    return result == CUPTI_SUCCESS;
}

static uint64_t CUPTIAPI own_time(void)
{
    return tp_now();
}

// CUPTI converts GPU times between two readings of the host's clock, and a flush takes a new one.
static bool switch_clock(CUpti_TimestampCallbackFunc clock)
{
    bool switched = succeeded(tp_cupti.cuptiActivityRegisterTimestampCallback(clock));
    tp_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return switched;
}

bool tp_activity_claim(void)
{
    tp_store_release(&lent, false);
    pthread_mutex_lock(&lock);
    for (unsigned i = large_count; i < PREALLOCATED_BUFFERS; i++)
        add_spare_buffer();
    pthread_mutex_unlock(&lock);
    static bool has_claimed;
    tp_store_release(&on_guest_clock, false);
    if (has_claimed)
        return switch_clock(own_time);
    has_claimed = succeeded(tp_cupti.cuptiActivityRegisterTimestampCallback(own_time)) &&
                  succeeded(tp_cupti.cuptiActivityRegisterCallbacks(request_buffer, complete_buffer));
    for (size_t i = 0; has_claimed && i < TP_COUNT(permanent_kinds); i++)
        has_claimed = succeeded(tp_cupti.cuptiActivityEnable(permanent_kinds[i]));
    return has_claimed;
}

bool tp_activity_enable(void)
{
    return succeeded(tp_cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void tp_activity_disable(void)
{
    tp_cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void tp_activity_release(void)
{
    tp_activity_disable();
    for (size_t i = 0; i < TP_COUNT(permanent_kinds); i++)
        tp_cupti.cuptiActivityDisable(permanent_kinds[i]);
}

bool tp_activity_is_permanent(CUpti_ActivityKind kind)
{
    for (size_t i = 0; i < TP_COUNT(permanent_kinds); i++)
        if (kind == permanent_kinds[i])
            return true;
    return false;
}

void tp_activity_flush(bool forced)
{
    tp_cupti.cuptiActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    count_dropped_records(NULL, 0);
}

uint32_t tp_activity_buffers_out(void)
{
    return atomic_load(&out_count);
}

void tp_activity_mark_buffers(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; buffers_out.count && i <= buffers_out.mask; i++) {
        if (buffers_out.slots[i].value == &unmarked) {
            buffers_out.slots[i].value = &marked;
            tp_add_relaxed(&marked_count, 1);
        }
    }
    pthread_mutex_unlock(&lock);
}

uint32_t tp_activity_marked_buffers_out(void)
{
    return atomic_load(&marked_count);
}

uint32_t tp_activity_guest_buffers_out(void)
{
    return atomic_load(&guest_out_count);
}

void tp_activity_set_guest_buffers(CUpti_BuffersCallbackRequestFunc request,
                                   CUpti_BuffersCallbackCompleteFunc complete)
{
    tp_store_release(&guest_complete, complete);
    tp_store_release(&guest_request, request);
}

void tp_activity_set_guest_clock(CUpti_TimestampCallbackFunc clock)
{
    bool changes = atomic_exchange(&guest_clock, clock) != clock;
    if (tp_load_acquire(&on_guest_clock) && changes)
        switch_clock(tp_activity_guest_time);
}

// The wall clock is CUPTI's default.
uint64_t tp_activity_guest_time(void)
{
    CUpti_TimestampCallbackFunc clock = tp_load_acquire(&guest_clock);
    return clock ? clock() : tp_clock_ns(CLOCK_REALTIME);
}

void tp_activity_lend_buffers(bool lend)
{
    tp_store_release(&lent, lend);
}

void tp_activity_use_guest_clock(void)
{
    tp_store_release(&on_guest_clock, true);
    switch_clock(tp_activity_guest_time);
}

CUptiResult tp_activity_flush_for_guest(uint32_t flags)
{
    atomic_fetch_add(&guest_flushes, 1);
    CUptiResult result = tp_cupti.cuptiActivityFlushAll(flags);
    atomic_fetch_sub(&guest_flushes, 1);
    return result;
}

void tp_activity_guest_is_exiting(void)
{
    atomic_store(&guest_is_exiting, true);
}
