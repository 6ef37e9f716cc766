#include "agent/sources/cupti/finalizer.h"

#include "agent/core/log.h"
#include "agent/core/mailbox.h"
#include "agent/core/mode.h"
#include "agent/driver/faults.h"
#include "agent/driver/habits.h"
#include "agent/sources/cupti/api.h"
#include "agent/sources/cupti/correlation.h"
#include "agent/sources/cupti/kinds.h"

#include <errno.h>

enum {
    // For the calls that other threads began after the one in which CUPTI is finalized.
    SPARE_IDS = 1 << 20,
};

_Atomic enum tp_finalizer_phase tp_finalizer_phase;
_Atomic uint32_t tp_correlation_offset;

static struct {
    // Set before the phase.
    _Atomic uint32_t thread;
    _Atomic uint64_t launcher_changed_ns;
    atomic_bool only_at_probe;
    // A thread adds itself and then reads the phase, and the control thread does the reverse. So no thread
    // finalizes after that one has gone on.
    _Atomic uint32_t threads_inside;
} request;

void tp_finalizer_ask(uint32_t thread, uint64_t launcher_changed_ns, bool only_at_probe)
{
    atomic_store(&request.thread, thread);
    atomic_store(&request.launcher_changed_ns, launcher_changed_ns);
    atomic_store(&request.only_at_probe, only_at_probe);
    atomic_store(&tp_finalizer_phase, TP_FINALIZER_ASKED);
}

enum tp_finalizer_phase tp_finalizer_withdraw(uint64_t deadline_ns)
{
    enum tp_finalizer_phase phase = TP_FINALIZER_ASKED;
    if (atomic_compare_exchange_strong(&tp_finalizer_phase, &phase, TP_FINALIZER_IDLE) ||
        phase == TP_FINALIZER_IDLE)
        return phase;
    while (atomic_load(&tp_finalizer_phase) != TP_FINALIZER_DONE || atomic_load(&request.threads_inside)) {
        if (tp_now() >= deadline_ns)
            return TP_FINALIZER_AT_WORK;
        tp_sleep(TP_MILLISECOND / 10);
    }
    atomic_store(&tp_finalizer_phase, TP_FINALIZER_IDLE);
    return TP_FINALIZER_DONE;
}

static bool may_begin(CUpti_CallbackId id)
{
    const struct tp_thread *thread = tp_thread();
    uint32_t wanted = atomic_load(&request.thread);
    struct tp_habits habits = tp_habits();
    // While kinds are deferred, the control thread may call CUPTI at any moment.
    return thread && !tp_kinds_are_deferred() && habits.replayer == wanted &&
           habits.launcher_changed_ns == atomic_load(&request.launcher_changed_ns) &&
           (!wanted || wanted == thread->id) &&
           (id == CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount) == atomic_load(&request.only_at_probe) &&
           !tp_has_open_capture();
}

static void finalize(const CUpti_CallbackData *call)
{
    uint64_t start_ns = tp_now();
    uint32_t used_ids = call->correlationId + SPARE_IDS;
    tp_cupti.cuptiFinalize();
    tp_add_relaxed(&tp_correlation_offset, used_ids);
    tp_log(TP_LOG_DEBUG, "detaching took %.1f ms", (double)(tp_now() - start_ns) / TP_MILLISECOND);
    atomic_store(&tp_finalizer_phase, TP_FINALIZER_DONE);
    tp_worker_wake(&tp_mailbox.worker);
}

void tp_finalizer_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API ||
        ((const CUpti_CallbackData *)data)->callbackSite != CUPTI_API_EXIT ||
        tp_mode_of(tp_mode_word()) == TP_MODE_OFF)
        return;
    int saved_errno = errno;
    atomic_fetch_add(&request.threads_inside, 1);
    enum tp_finalizer_phase phase = atomic_load(&tp_finalizer_phase);
    if (phase == TP_FINALIZER_ASKED && may_begin(id) &&
        atomic_compare_exchange_strong(&tp_finalizer_phase, &phase, TP_FINALIZER_AT_WORK))
        finalize(data);
    // CUPTI asks that every thread which comes by calls it too.
    else if (phase == TP_FINALIZER_AT_WORK)
        tp_cupti.cuptiFinalize();
    atomic_fetch_sub(&request.threads_inside, 1);
    errno = saved_errno;
}
