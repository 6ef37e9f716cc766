// Opening and closing a window take tenths of a second, so the sampler has a thread of its own.
#include "agent/sources/cupti/lines/source.h"

#include "agent/core/log.h"
#include "agent/core/mailbox.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/driver/faults.h"
#include "agent/sources/cupti/lines/cubins.h"
#include "agent/sources/cupti/lines/schedule.h"
#include "agent/sources/cupti/lines/window.h"
#include "agent/sources/source.h"
#include "common/counter_access.h"

#include <cupti_pcsampling.h>
#include <pthread.h>
#include <stdlib.h>

#define ROUND_PERIOD (20 * TP_MILLISECOND)
// How long a thread of the program waits for the sampler.
#define PATIENCE (5 * TP_SECOND)

enum {
    MAX_CONTEXTS = 16,
};

struct sampled_context {
    // Claimed by a launching thread, which then releases the device's ordinal plus 1.
    _Atomic(CUcontext) context;
    _Atomic uint32_t device_number;
    atomic_bool has_launched;
    // Under the lock.
    struct tp_line_window *window;
    struct tp_line_schedule schedule;
    uint64_t opening_ns;
};

static struct {
    struct tp_worker worker;
    pthread_mutex_t lock;
    struct sampled_context contexts[MAX_CONTEXTS];
    _Atomic uint64_t new_code_ns;
    atomic_bool is_wanted;
    // Under the lock.
    bool is_refused;
} sampler = {.lock = PTHREAD_MUTEX_INITIALIZER};

#define FOR_EACH_CONTEXT(slot)                                                                               \
    for (struct sampled_context *slot = sampler.contexts; (slot) < sampler.contexts + MAX_CONTEXTS; (slot)++)

static bool lock_by(uint64_t deadline_ns)
{
    while (pthread_mutex_trylock(&sampler.lock) != 0) {
        if (tp_now() >= deadline_ns)
            return false;
        tp_sleep(TP_MILLISECOND);
    }
    return true;
}

static void explain_refusal(CUptiResult result)
{
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        tp_warn_once("kernels' lines are not sampled: this user may not read the GPU's performance counters. "
                     "To allow it, " TP_COUNTER_ACCESS_FIX);
    else if (result == CUPTI_ERROR_NOT_SUPPORTED)
        tp_warn_once("kernels' lines are not sampled: this GPU or this CUPTI cannot do it");
    else
        tp_warn_once(
            "kernels' lines are not sampled for now (%s): only one process at a time can use a GPU's "
            "performance counters. Is DCGM, Nsight or another job's profiler running?",
            tp_cupti_result_name(result));
    sampler.is_refused = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES || result == CUPTI_ERROR_NOT_SUPPORTED;
}

static void open_window(struct sampled_context *slot)
{
    uint64_t start_ns = tp_now();
    CUptiResult result;
    slot->window = tp_line_window_open(slot->context, slot->device_number - 1, &result);
    slot->opening_ns = tp_now() - start_ns;
    slot->schedule = tp_line_window_opened(slot->schedule, tp_now());
    if (slot->window)
        return;
    explain_refusal(result);
    slot->schedule = tp_line_window_closed(slot->schedule, tp_now(), slot->opening_ns);
}

static void close_window(struct sampled_context *slot)
{
    uint64_t start_ns = tp_now();
    tp_line_window_close(slot->window);
    slot->window = NULL;
    slot->schedule = tp_line_window_closed(slot->schedule, tp_now(), slot->opening_ns + tp_now() - start_ns);
    if (getenv("P_CYCLE"))
        slot->schedule.due_ns = tp_now() + atoi(getenv("P_CYCLE")) * TP_MILLISECOND;
    tp_store_relaxed(&slot->has_launched, false);
}

static void serve(struct sampled_context *slot)
{
    bool is_wanted = tp_load_relaxed(&sampler.is_wanted) && !sampler.is_refused;
    uint64_t new_code_ns = tp_load_relaxed(&sampler.new_code_ns);
    // A window that a pause ended leaves no wait: to resume is to ask for samples.
    if (!is_wanted && !slot->window)
        slot->schedule.due_ns = 0;
    bool switches = slot->window ? !is_wanted || tp_line_window_closes(slot->schedule, tp_now(), new_code_ns)
                                 : atomic_exchange(&slot->has_launched, false) && is_wanted &&
                                       tp_line_window_opens(slot->schedule, tp_now(), new_code_ns);
    if (getenv("P_POLL") && slot->window)
        tp_line_window_read(slot->window);
    // CUPTI waits for the GPU as it switches, which would spoil a capture.
    if (!switches || !tp_captures_hold())
        return;
    CUcontext context = slot->context;
    if (TP_DRIVER(cuCtxPushCurrent_v2, context) == CUDA_SUCCESS) {
        if (slot->window)
            close_window(slot);
        else
            open_window(slot);
        TP_DRIVER(cuCtxPopCurrent_v2, &context);
    }
    tp_captures_release();
}

static void *run(void *unused)
{
    (void)unused;
    for (bool is_idle = false;;) {
        uint64_t ticket =
            tp_worker_sleep(&sampler.worker, tp_now() + (is_idle ? 3600 * TP_SECOND : ROUND_PERIOD));
        pthread_mutex_lock(&sampler.lock);
        is_idle = !tp_load_relaxed(&sampler.is_wanted) || sampler.is_refused;
        FOR_EACH_CONTEXT(slot)
        {
            is_idle &= !slot->window;
            if (tp_load_acquire(&slot->device_number) && !atomic_load(&tp_mailbox.exiting))
                serve(slot);
        }
        pthread_mutex_unlock(&sampler.lock);
        tp_worker_serve(&sampler.worker, ticket);
    }
    return NULL;
}

void tp_lines_note_launch(CUcontext context)
{
    FOR_EACH_CONTEXT(slot)
    {
        if (tp_load_relaxed(&slot->context) != context)
            continue;
        if (!tp_load_relaxed(&slot->has_launched))
            tp_store_relaxed(&slot->has_launched, true);
        return;
    }
    CUdevice device;
    if (TP_DRIVER(cuCtxGetDevice, &device) != CUDA_SUCCESS)
        return;
    FOR_EACH_CONTEXT(slot)
    {
        CUcontext holder = NULL;
        if (atomic_compare_exchange_strong(&slot->context, &holder, context)) {
            tp_store_relaxed(&slot->has_launched, true);
            tp_store_release(&slot->device_number, (uint32_t)device + 1);
        }
        if (!holder || holder == context)
            return;
    }
}

void tp_lines_note_cubin(struct tp_image cubin)
{
    CUpti_GetCubinCrcParams checksum = {CUpti_GetCubinCrcParamsSize, cubin.size, cubin.data, 0};
    if (cubin.data && !getenv("P_CRC") && TP_OPTIONAL_CUPTI(cuptiGetCubinCrc, &checksum) == CUPTI_SUCCESS)
        tp_sampled_cubin_add(checksum.cubinCrc, cubin);
    tp_store_relaxed(&sampler.new_code_ns, tp_now());
}

void tp_lines_before_unload(void)
{
    if (!lock_by(tp_now() + PATIENCE))
        return;
    FOR_EACH_CONTEXT(slot)
    if (slot->window)
        tp_line_window_read(slot->window);
    pthread_mutex_unlock(&sampler.lock);
}

void tp_lines_before_end_of(CUcontext context)
{
    bool is_locked = lock_by(tp_now() + PATIENCE);
    FOR_EACH_CONTEXT(slot)
    {
        if (tp_load_relaxed(&slot->context) != context)
            continue;
        atomic_store(&slot->device_number, 0);
        // Without the lock, the slot stays taken, and is never served again.
        if (!is_locked)
            continue;
        if (slot->window)
            close_window(slot);
        slot->schedule = (struct tp_line_schedule){0};
        atomic_store(&slot->context, NULL);
    }
    if (is_locked)
        pthread_mutex_unlock(&sampler.lock);
}

static void probe_crc(const void *cubin, size_t size, uint64_t *crc)
{
    *crc = XXH3_64bits(cubin, size);
    tp_sampled_cubin_add(*crc, (struct tp_image){cubin, size});
}

static bool start(void)
{
    return true;
}

static bool set_level(Tpagent__State state)
{
    if (!tp_collects(TP_COLLECT_LINES))
        return true;
    if (getenv("P_CRC") && state == TP_STATE(RECORDING))
        TP_OPTIONAL_CUPTI(cuptiRegisterComputeCrcCallback, probe_crc);
    bool is_wanted = state == TP_STATE(RECORDING) || state == TP_STATE(BETWEEN_WINDOWS) || getenv("P_ALWAYS");
    tp_store_relaxed(&sampler.is_wanted, is_wanted);
    if (is_wanted && !atomic_load(&sampler.worker.started))
        return tp_worker_start(&sampler.worker, "tpagent-lines", run);
    if (atomic_load(&sampler.worker.started))
        tp_worker_wake(&sampler.worker);
    return true;
}

static void drain(uint64_t deadline_ns)
{
    if (!tp_collects(TP_COLLECT_LINES) || !lock_by(deadline_ns))
        return;
    FOR_EACH_CONTEXT(slot)
    if (slot->window && tp_load_acquire(&slot->device_number))
        close_window(slot);
    pthread_mutex_unlock(&sampler.lock);
}

const struct tp_source tp_lines_source = {.start = start, .set_level = set_level, .drain = drain};
