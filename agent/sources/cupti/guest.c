#include "agent/sources/cupti/guest.h"

#include "agent/core/imports.h"
#include "agent/core/mailbox.h"
#include "agent/core/settings.h"
#include "agent/sources/cupti/activity.h"
#include "agent/sources/cupti/kinds.h"
#include "agent/sources/cupti/subscriber.h"

#include <stdlib.h>

#define ATTACH_PATIENCE (30 * TP_SECOND)

enum {
    MAX_KINDS = 128,
    MAX_EXIT_HANDLERS = 16,
};

static atomic_bool enabled_kinds[MAX_KINDS];
static atomic_bool has_come;

bool tp_guest_has_come(void)
{
    return atomic_load(&has_come);
}

// Waits until the control thread has attached CUPTI, or has stopped detaching it.
static void arrive(void)
{
    if (!atomic_exchange(&has_come, true) && tp_detaches())
        tp_worker_ask_and_wait(&tp_mailbox.worker, tp_now() + ATTACH_PATIENCE);
}

bool tp_guest_wants_records(void)
{
    for (unsigned kind = 0; kind < MAX_KINDS; kind++)
        if (atomic_load(&enabled_kinds[kind]))
            return true;
    return false;
}

// Alone, CUPTI would start now and so be torn down before the guest. Ours started earlier and outlives it,
// and must not call into destroyed objects when the CUDA runtime releases its context.
static void leave_guest_alone(int status, void *unused)
{
    (void)status;
    (void)unused;
    tp_guest_stop_callbacks();
    tp_activity_guest_is_exiting();
}

static void precede_guest_teardown(void)
{
    // A handler cannot be taken back, and a guest may start again for each profile.
    static atomic_uint handlers;
    if (atomic_fetch_add(&handlers, 1) < MAX_EXIT_HANDLERS)
        on_exit(leave_guest_alone, NULL);
}

static CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *user_data)
{
    if (!handle)
        return CUPTI_ERROR_INVALID_PARAMETER;
    arrive();
    precede_guest_teardown();
    return tp_guest_subscribe(callback, user_data, handle) ? CUPTI_SUCCESS
                                                           : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

static CUptiResult unsubscribe(CUpti_SubscriberHandle handle)
{
    (void)handle;
    tp_guest_subscribe(NULL, NULL, NULL);
    return CUPTI_SUCCESS;
}

static CUptiResult enable_callback(uint32_t enable, CUpti_SubscriberHandle handle,
                                   CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    (void)handle;
    return tp_guest_enable_callback(enable, domain, id);
}

static CUptiResult enable_domain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain)
{
    (void)handle;
    return tp_guest_enable_domain(enable, domain);
}

static CUptiResult enable_all_domains(uint32_t enable, CUpti_SubscriberHandle handle)
{
    for (unsigned domain = CUPTI_CB_DOMAIN_DRIVER_API; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        enable_domain(enable, handle, domain);
    return CUPTI_SUCCESS;
}

static CUptiResult register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                    CUpti_BuffersCallbackCompleteFunc complete)
{
    if (!request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    arrive();
    precede_guest_teardown();
    tp_activity_set_guest_buffers(request, complete);
    return CUPTI_SUCCESS;
}

static CUptiResult register_clock(CUpti_TimestampCallbackFunc clock)
{
    tp_activity_set_guest_clock(clock);
    return CUPTI_SUCCESS;
}

static CUptiResult get_timestamp(uint64_t *timestamp)
{
    if (!timestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *timestamp = tp_activity_guest_time();
    return CUPTI_SUCCESS;
}

static void set_kind(CUpti_ActivityKind kind, bool enabled)
{
    if (enabled)
        arrive();
    if (atomic_exchange(&enabled_kinds[kind % MAX_KINDS], enabled) != enabled)
        tp_post_change();
}

static CUptiResult keep_if_enabled(CUpti_ActivityKind kind, CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        set_kind(kind, false);
    return result;
}

static CUptiResult enable_kind(CUpti_ActivityKind kind)
{
    set_kind(kind, true);
    return keep_if_enabled(kind, tp_cupti.cuptiActivityEnable(kind));
}

static CUptiResult enable_kind_and_dump(CUpti_ActivityKind kind)
{
    set_kind(kind, true);
    return keep_if_enabled(kind, TP_OPTIONAL_CUPTI(cuptiActivityEnableAndDump, kind));
}

static CUptiResult enable_kind_in_context(CUcontext context, CUpti_ActivityKind kind)
{
    set_kind(kind, true);
    return keep_if_enabled(kind, TP_OPTIONAL_CUPTI(cuptiActivityEnableContext, context, kind));
}

// A kind that the guest has not enabled may be one of ours.
static bool guest_may_disable(CUpti_ActivityKind kind)
{
    return atomic_load(&enabled_kinds[kind % MAX_KINDS]) && !tp_kind_is_permanent(kind);
}

static CUptiResult disable_kind(CUpti_ActivityKind kind)
{
    CUptiResult result = guest_may_disable(kind) ? tp_cupti.cuptiActivityDisable(kind) : CUPTI_SUCCESS;
    set_kind(kind, false);
    return result;
}

static CUptiResult disable_kind_in_context(CUcontext context, CUpti_ActivityKind kind)
{
    CUptiResult result = guest_may_disable(kind)
                             ? TP_OPTIONAL_CUPTI(cuptiActivityDisableContext, context, kind)
                             : CUPTI_SUCCESS;
    set_kind(kind, false);
    return result;
}

// With nothing of its own to flush, a forced flush would only cost our running kernels their times.
static CUptiResult flush(uint32_t flags)
{
    if (!tp_guest_wants_records() && !tp_activity_guest_buffers_out())
        return CUPTI_SUCCESS;
    // Copies are still being recorded, and must not take another of its buffers.
    if (!tp_guest_wants_records())
        tp_activity_lend_buffers(false);
    CUptiResult result = tp_activity_flush_for_guest(flags);
    if (!tp_guest_wants_records())
        tp_post_change();
    return result;
}

// Starting again after the real one has crashed programs that use graphs.
static CUptiResult finalize(void)
{
    for (unsigned kind = 0; kind < MAX_KINDS; kind++)
        disable_kind(kind);
    return unsubscribe(NULL);
}

// Kineto changes the buffer mode after each profile, and XLA before one. With our record kinds enabled, CUPTI
// calls that undefined, and either mode gives the guest the same records.
static CUptiResult set_attribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    return attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER && size && value
               ? CUPTI_SUCCESS
               : TP_OPTIONAL_CUPTI(cuptiActivitySetAttribute, attribute, size, value);
}

const struct tp_redirect tp_guest_redirects[] = {
    TP_REDIRECT("cuptiSubscribe", subscribe),
    TP_REDIRECT("cuptiUnsubscribe", unsubscribe),
    TP_REDIRECT("cuptiEnableCallback", enable_callback),
    TP_REDIRECT("cuptiEnableDomain", enable_domain),
    TP_REDIRECT("cuptiEnableAllDomains", enable_all_domains),
    TP_REDIRECT("cuptiActivityRegisterCallbacks", register_buffers),
    TP_REDIRECT("cuptiActivityRegisterTimestampCallback", register_clock),
    TP_REDIRECT("cuptiGetTimestamp", get_timestamp),
    TP_REDIRECT("cuptiActivityEnable", enable_kind),
    TP_REDIRECT("cuptiActivityEnableAndDump", enable_kind_and_dump),
    TP_REDIRECT("cuptiActivityEnableContext", enable_kind_in_context),
    TP_REDIRECT("cuptiActivityDisable", disable_kind),
    TP_REDIRECT("cuptiActivityDisableContext", disable_kind_in_context),
    TP_REDIRECT("cuptiActivitySetAttribute", set_attribute),
    TP_REDIRECT("cuptiActivityFlushAll", flush),
    TP_REDIRECT("cuptiFinalize", finalize),
    {0},
};

bool tp_guest_holds_buffers(void)
{
    return tp_activity_guest_buffers_out();
}

void tp_guest_resume(void)
{
    tp_activity_lend_buffers(true);
}

void tp_guest_evict(void)
{
    tp_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}
