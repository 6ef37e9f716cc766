#include "agent/sources/cupti/activity.h"

#include "agent/core/hash_table.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/sources/cupti/kinds.h"
#include "agent/sources/cupti/records.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    LARGE_BUFFER_BYTES = 512 << 10,
    MAX_LARGE_BUFFERS = 24,
    PREALLOCATED_BUFFERS = 4,
    // CUPTI takes a buffer for each launching thread, and there may be thousands.
    SMALL_BUFFER_BYTES = 16 << 10,
};

// The values in pool.out.
static char unmarked, marked;

// Our buffers, under the lock. CUPTI asks for them on any thread.
static struct {
    pthread_mutex_t lock;
    struct tp_hash_table out;
    uint8_t *spares[MAX_LARGE_BUFFERS];
    unsigned spare_count;
    unsigned large_count;
    _Atomic uint32_t out_count;
    _Atomic uint32_t marked_count;
    bool has_claimed;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Set by the guest's threads and the control thread.
static struct {
    atomic_bool has_buffers;
    atomic_bool has_clock;
    _Atomic(CUpti_BuffersCallbackRequestFunc) request;
    _Atomic(CUpti_BuffersCallbackCompleteFunc) complete;
    _Atomic(CUpti_TimestampCallbackFunc) clock;
    _Atomic uint32_t out_count;
    _Atomic uint32_t flushes;
    atomic_bool is_exiting;
} guest;

static bool guest_may_be_called(void)
{
    return !atomic_load(&guest.is_exiting) || atomic_load(&guest.flushes);
}

static void add_spare_buffer(void)
{
    uint8_t *buffer = pool.large_count < MAX_LARGE_BUFFERS ? malloc(LARGE_BUFFER_BYTES) : NULL;
    if (buffer) {
        pool.spares[pool.spare_count++] = buffer;
        pool.large_count++;
    }
}

static void recycle(uint8_t *buffer, size_t size)
{
    if (size == LARGE_BUFFER_BYTES)
        pool.spares[pool.spare_count++] = buffer;
    else
        free(buffer);
}

static void CUPTIAPI request_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    CUpti_BuffersCallbackRequestFunc callback =
        atomic_load(&guest.has_buffers) ? atomic_load(&guest.request) : NULL;
    if (callback && guest_may_be_called()) {
        callback(buffer, size, max_records);
        tp_add_relaxed(&guest.out_count, *buffer != NULL);
        return;
    }
    int saved_errno = errno;
    pthread_mutex_lock(&pool.lock);
    if (!pool.spare_count)
        add_spare_buffer();
    *max_records = 0;
    *size = pool.spare_count ? LARGE_BUFFER_BYTES : SMALL_BUFFER_BYTES;
    *buffer = pool.spare_count ? pool.spares[--pool.spare_count] : malloc(SMALL_BUFFER_BYTES);
    if (*buffer && !tp_hash_table_put(&pool.out, (uintptr_t)*buffer, &unmarked)) {
        recycle(*buffer, *size);
        *buffer = NULL;
    }
    *size = *buffer ? *size : 0;
    tp_add_relaxed(&pool.out_count, *buffer != NULL);
    pthread_mutex_unlock(&pool.lock);
    errno = saved_errno;
}

static void count_dropped_records(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;
    if (tp_cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped) {
        tp_add_relaxed(&tp_lost.cupti_dropped, dropped);
        tp_warn_once("CUPTI dropped records; the trace counts them");
    }
}

static void CUPTIAPI complete_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                     size_t valid_size)
{
    int saved_errno = errno;
    pthread_mutex_lock(&pool.lock);
    const char *ours = tp_hash_table_remove(&pool.out, (uintptr_t)buffer);
    pthread_mutex_unlock(&pool.lock);
    CUpti_BuffersCallbackCompleteFunc callback = atomic_load(&guest.complete);
    if (ours) {
        tp_read_activity_buffer(buffer, valid_size);
        count_dropped_records(context, stream);
        pthread_mutex_lock(&pool.lock);
        recycle(buffer, size);
        pthread_mutex_unlock(&pool.lock);
        atomic_fetch_sub(&pool.out_count, 1);
        atomic_fetch_sub(&pool.marked_count, ours == &marked);
    } else if (callback && buffer) {
        if (guest_may_be_called())
            callback(context, stream, buffer, size, valid_size);
        atomic_fetch_sub(&guest.out_count, 1);
    }
    errno = saved_errno;
}

static uint64_t CUPTIAPI time_of_owner(void)
{
    return atomic_load(&guest.has_clock) ? tp_activity_guest_time() : tp_now();
}

// CUPTI converts GPU times between two readings of the host's clock. It starts afresh when the callback is
// registered, and a flush takes a new reading.
static void clock_has_changed(void)
{
    // CUPTI 13.5 refuses while any record kind is enabled.
    if (tp_cupti.cuptiActivityRegisterTimestampCallback(time_of_owner) != CUPTI_SUCCESS) {
        tp_kinds_disable_permanent();
        tp_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        tp_cupti.cuptiActivityRegisterTimestampCallback(time_of_owner);
        tp_kinds_enable_permanent();
    }
    tp_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void ask_for_hardware_trace(void)
{
    // From CUDA 12.8 on, whose headers the build does not need.
    CUptiResult (*enable)(uint8_t) = dlsym(tp_cupti.library, "cuptiActivityEnableHWTrace");
    CUptiResult result = enable ? enable(1) : CUPTI_ERROR_NOT_SUPPORTED;
    if (result != CUPTI_SUCCESS)
        tp_warn_once(
            "TPAGENT_HARDWARE_TRACE is ignored (%s): it needs a Blackwell GPU without MIG or MPS, and "
            "CUPTI from the program's start",
            tp_cupti_result_name(result));
}

bool tp_activity_register(void)
{
    pthread_mutex_lock(&pool.lock);
    for (unsigned i = pool.large_count; i < PREALLOCATED_BUFFERS; i++)
        add_spare_buffer();
    pthread_mutex_unlock(&pool.lock);
    if (tp_settings.hardware_trace)
        ask_for_hardware_trace();
    return tp_timing_is_granted(tp_cupti.cuptiActivityRegisterTimestampCallback(time_of_owner)) &&
           tp_timing_is_granted(tp_cupti.cuptiActivityRegisterCallbacks(request_buffer, complete_buffer));
}

bool tp_activity_claim(void)
{
    atomic_store(&guest.has_buffers, false);
    atomic_store(&guest.has_clock, false);
    if (pool.has_claimed) {
        clock_has_changed();
        return true;
    }
    pool.has_claimed = tp_kinds_enable_permanent();
    return pool.has_claimed;
}

void tp_activity_is_gone(void)
{
    pthread_mutex_lock(&pool.lock);
    for (size_t i = 0; pool.out.count && i <= pool.out.mask; i++) {
        uint8_t *buffer = (uint8_t *)(uintptr_t)pool.out.slots[i].key; // NOLINT(performance-no-int-to-ptr)
        if (pool.out.slots[i].value)
            recycle(buffer, malloc_usable_size(buffer) < LARGE_BUFFER_BYTES ? 0 : LARGE_BUFFER_BYTES);
    }
    tp_hash_table_clear(&pool.out, NULL);
    atomic_store(&pool.out_count, 0);
    atomic_store(&pool.marked_count, 0);
    pool.has_claimed = false;
    pthread_mutex_unlock(&pool.lock);
}

void tp_activity_flush(bool forced)
{
    tp_cupti.cuptiActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    count_dropped_records(NULL, 0);
}

uint32_t tp_activity_buffers_out(void)
{
    return atomic_load(&pool.out_count);
}

void tp_activity_mark_buffers(void)
{
    pthread_mutex_lock(&pool.lock);
    for (size_t i = 0; pool.out.count && i <= pool.out.mask; i++) {
        if (pool.out.slots[i].value == &unmarked) {
            pool.out.slots[i].value = &marked;
            tp_add_relaxed(&pool.marked_count, 1);
        }
    }
    pthread_mutex_unlock(&pool.lock);
}

uint32_t tp_activity_marked_buffers_out(void)
{
    return atomic_load(&pool.marked_count);
}

uint32_t tp_activity_guest_buffers_out(void)
{
    return atomic_load(&guest.out_count);
}

void tp_activity_set_guest_buffers(CUpti_BuffersCallbackRequestFunc request,
                                   CUpti_BuffersCallbackCompleteFunc complete)
{
    atomic_store(&guest.complete, complete);
    atomic_store(&guest.request, request);
}

void tp_activity_set_guest_clock(CUpti_TimestampCallbackFunc clock)
{
    bool changes = atomic_exchange(&guest.clock, clock) != clock;
    if (atomic_load(&guest.has_clock) && changes)
        clock_has_changed();
}

// The wall clock is CUPTI's default.
uint64_t tp_activity_guest_time(void)
{
    CUpti_TimestampCallbackFunc clock = atomic_load(&guest.clock);
    return clock ? clock() : (uint64_t)tp_clock_ns(CLOCK_REALTIME);
}

void tp_activity_lend_buffers(bool lend)
{
    atomic_store(&guest.has_buffers, lend);
}

void tp_activity_use_guest_clock(void)
{
    atomic_store(&guest.has_clock, true);
    clock_has_changed();
}

CUptiResult tp_activity_flush_for_guest(uint32_t flags)
{
    atomic_fetch_add(&guest.flushes, 1);
    CUptiResult result = tp_cupti.cuptiActivityFlushAll(flags);
    atomic_fetch_sub(&guest.flushes, 1);
    return result;
}

void tp_activity_guest_is_exiting(void)
{
    atomic_store(&guest.is_exiting, true);
}
