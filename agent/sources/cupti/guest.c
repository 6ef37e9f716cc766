#include "agent/sources/cupti/guest.h"

#include "agent/core/mailbox.h"
#include "agent/sources/cupti/activity.h"
#include "agent/sources/cupti/imports.h"
#include "agent/sources/cupti/subscriber.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    MAX_KINDS = 128,
    MAX_EXIT_HANDLERS = 16,
};

static atomic_bool enabled_kinds[MAX_KINDS];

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
    __typeof__(cuptiActivityEnable) *real = dlsym(tp_cupti.library, "cuptiActivityEnableAndDump");
    set_kind(kind, true);
    return keep_if_enabled(kind, real(kind));
}

static CUptiResult enable_kind_in_context(CUcontext context, CUpti_ActivityKind kind)
{
    __typeof__(cuptiActivityEnableContext) *real = dlsym(tp_cupti.library, "cuptiActivityEnableContext");
    set_kind(kind, true);
    return keep_if_enabled(kind, real(context, kind));
}

// A kind that the guest has not enabled may be one of ours.
static bool guest_may_disable(CUpti_ActivityKind kind)
{
    return atomic_load(&enabled_kinds[kind % MAX_KINDS]) && !tp_activity_is_permanent(kind);
}

static CUptiResult disable_kind(CUpti_ActivityKind kind)
{
    CUptiResult result = guest_may_disable(kind) ? tp_cupti.cuptiActivityDisable(kind) : CUPTI_SUCCESS;
    set_kind(kind, false);
    return result;
}

static CUptiResult disable_kind_in_context(CUcontext context, CUpti_ActivityKind kind)
{
    __typeof__(cuptiActivityDisableContext) *real = dlsym(tp_cupti.library, "cuptiActivityDisableContext");
    CUptiResult result = guest_may_disable(kind) ? real(context, kind) : CUPTI_SUCCESS;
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

#define REDIRECT(name, replacement)                                                                          \
    {                                                                                                        \
        name, (void (*)(void))(replacement)                                                                  \
    }

static void *look_up(void *library, const char *name);

static const struct tp_redirect redirects[] = {
    REDIRECT("dlsym", look_up),
    REDIRECT("cuptiSubscribe", subscribe),
    // Its one further parameter only names the subscriber.
    REDIRECT("cuptiSubscribe_v2", subscribe),
    REDIRECT("cuptiUnsubscribe", unsubscribe),
    REDIRECT("cuptiEnableCallback", enable_callback),
    REDIRECT("cuptiEnableDomain", enable_domain),
    REDIRECT("cuptiEnableAllDomains", enable_all_domains),
    REDIRECT("cuptiActivityRegisterCallbacks", register_buffers),
    REDIRECT("cuptiActivityRegisterTimestampCallback", register_clock),
    REDIRECT("cuptiGetTimestamp", get_timestamp),
    REDIRECT("cuptiActivityEnable", enable_kind),
    REDIRECT("cuptiActivityEnableAndDump", enable_kind_and_dump),
    REDIRECT("cuptiActivityEnableContext", enable_kind_in_context),
    REDIRECT("cuptiActivityDisable", disable_kind),
    REDIRECT("cuptiActivityDisableContext", disable_kind_in_context),
    REDIRECT("cuptiActivityFlushAll", flush),
    REDIRECT("cuptiFinalize", finalize),
};

// A second copy of CUPTI can never attach, even after ours has let go, so the guest gets ours whichever it
// opened.
static void *look_up(void *library, const char *name)
{
    void *found = dlsym(library, name);
    void *ours = found && tp_starts_with(name, "cupti") ? dlsym(tp_cupti.library, name) : NULL;
    for (size_t i = 0; ours && i < TP_COUNT(redirects); i++)
        if (strcmp(name, redirects[i].name) == 0)
            return (void *)redirects[i].replacement;
    return ours ? ours : found;
}

void tp_guest_redirect_libraries(void)
{
    tp_redirect_cupti_imports(redirects, TP_COUNT(redirects));
}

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
