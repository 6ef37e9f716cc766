// A window is opened and closed by a launching thread, just before its launch, while other launches wait.
// From a thread of its own, switching the sampler has hung the program.
#include "agent/sources/cupti/lines/source.h"

#include "agent/core/log.h"
#include "agent/core/mailbox.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/core/thread.h"
#include "agent/core/worker.h"
#include "agent/driver/faults.h"
#include "agent/sources/cupti/lines/cubins.h"
#include "agent/sources/cupti/lines/schedule.h"
#include "agent/sources/cupti/lines/window.h"
#include "agent/sources/source.h"
#include "common/counter_access.h"

#include <cupti_pcsampling.h>
#include <pthread.h>
#include <stdlib.h>

// How long a thread waits for another one's switch or launch.
#define PATIENCE (5 * TP_SECOND)

enum {
    MAX_CONTEXTS = 16,
};

struct sampled_context {
    CUcontext context;
    struct tp_line_window *window;
    struct tp_line_schedule schedule;
    uint64_t opening_ns;
};

static struct {
    _Atomic uint64_t new_code_ns;
    atomic_bool is_wanted;
    // The rest is under the lock. It checks for errors, so a callback that a switch sets off on the same
    // thread fails to take it at once.
    pthread_mutex_t lock;
    struct sampled_context contexts[MAX_CONTEXTS];
    bool is_refused;
} sampler = {.lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};

#define FOR_EACH_CONTEXT(slot)                                                                               \
    for (struct sampled_context * (slot) = sampler.contexts; (slot) < sampler.contexts + MAX_CONTEXTS;       \
         (slot)++)

static void explain_refusal(CUptiResult result)
{
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        tp_warn_once(TP_LINES_NOT_SAMPLED ": this user may not read the GPU's performance counters. "
                                          "To allow it, " TP_COUNTER_ACCESS_FIX);
    else if (result == CUPTI_ERROR_NOT_SUPPORTED)
        tp_warn_once(TP_LINES_NOT_SAMPLED ": this GPU or this CUPTI cannot do it");
    else
        tp_warn_once(TP_LINES_NOT_SAMPLED
                     " for now (%s): only one process at a time can use a GPU's "
                     "performance counters. Is DCGM, Nsight or another job's profiler running?",
                     tp_cupti_result_name(result));
    sampler.is_refused = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES || result == CUPTI_ERROR_NOT_SUPPORTED;
}

static void open_window(struct sampled_context *slot)
{
    uint64_t start_ns = tp_now();
    CUptiResult result;
    CUdevice device = 0;
    TP_DRIVER(cuCtxGetDevice, &device);
    slot->window = tp_line_window_open(slot->context, (uint32_t)device, &result);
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
}

static bool other_launches_have_returned(void)
{
    uint64_t deadline_ns = tp_now() + PATIENCE;
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        for (; tp_load_acquire(&thread->unpublished_launch); tp_sleep(TP_MILLISECOND))
            if (tp_now() >= deadline_ns)
                return false;
    return true;
}

static void serve(struct sampled_context *slot)
{
    bool is_wanted = tp_load_relaxed(&sampler.is_wanted) && !sampler.is_refused;
    uint64_t new_code_ns = tp_load_relaxed(&sampler.new_code_ns);
    bool switches = slot->window ? !is_wanted || tp_line_window_closes(slot->schedule, tp_now(), new_code_ns)
                                 : is_wanted && tp_line_window_opens(slot->schedule, tp_now(), new_code_ns);
    // CUPTI waits for the GPU as it switches, which would spoil a capture.
    if (switches && !atomic_load(&tp_mailbox.exiting) && tp_captures_hold()) {
        if (other_launches_have_returned())
            (slot->window ? close_window : open_window)(slot);
        tp_captures_release();
    }
    // A window that a pause ended leaves no wait: to resume is to ask for samples.
    if (!is_wanted && !slot->window)
        slot->schedule.due_ns = 0;
}

void tp_lines_note_launch(CUcontext context)
{
    if (!tp_lock_by(&sampler.lock, tp_now() + PATIENCE))
        return;
    struct sampled_context *found = NULL;
    FOR_EACH_CONTEXT(slot)
    if (slot->context == context || (!found && !slot->context))
        found = slot;
    if (found) {
        found->context = context;
        serve(found);
    }
    pthread_mutex_unlock(&sampler.lock);
}

void tp_lines_note_cubin(struct tp_image cubin)
{
    CUpti_GetCubinCrcParams checksum = {CUpti_GetCubinCrcParamsSize, cubin.size, cubin.data, 0};
    if (cubin.data && TP_OPTIONAL_CUPTI(cuptiGetCubinCrc, &checksum) == CUPTI_SUCCESS)
        tp_sampled_cubin_add(checksum.cubinCrc, cubin);
    tp_store_relaxed(&sampler.new_code_ns, tp_now());
}

void tp_lines_before_unload(void)
{
    if (!tp_lock_by(&sampler.lock, tp_now() + PATIENCE))
        return;
    FOR_EACH_CONTEXT(slot)
    if (slot->window)
        tp_line_window_read(slot->window);
    pthread_mutex_unlock(&sampler.lock);
}

void tp_lines_before_end_of(CUcontext context)
{
    if (!tp_lock_by(&sampler.lock, tp_now() + PATIENCE))
        return;
    FOR_EACH_CONTEXT(slot)
    {
        if (slot->context != context)
            continue;
        if (slot->window)
            close_window(slot);
        *slot = (struct sampled_context){0};
    }
    pthread_mutex_unlock(&sampler.lock);
}

static bool start(void)
{
    return true;
}

static bool set_level(Tpagent__State state)
{
    tp_store_relaxed(&sampler.is_wanted, state == TP_STATE(RECORDING) || state == TP_STATE(BETWEEN_WINDOWS));
    return true;
}

static void drain(uint64_t deadline_ns)
{
    if (!tp_collects(TP_COLLECT_LINES) || !tp_lock_by(&sampler.lock, deadline_ns))
        return;
    FOR_EACH_CONTEXT(slot)
    if (slot->window)
        close_window(slot);
    pthread_mutex_unlock(&sampler.lock);
}

const struct tp_source tp_lines_source = {.start = start, .set_level = set_level, .drain = drain};
