#include "agent/sources/cupti/subscriber.h"

#include "agent/context/cache.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mailbox.h"
#include "agent/core/mode.h"
#include "agent/driver/call.h"
#include "agent/driver/habits.h"
#include "agent/driver/modules.h"
#include "agent/sources/cupti/calls.h"
#include "agent/sources/cupti/finalizer.h"
#include "agent/sources/cupti/kinds.h"

#include <errno.h>
#include <pthread.h>

enum {
    MAX_IDS = TP_MAX_CALLBACK_IDS,
    // Well above the domains of CUDA 13.
    MAX_DOMAINS = 16,
};

static const CUpti_CallbackId resource_ids[] = {
    CUPTI_CBID_RESOURCE_MODULE_LOADED,     CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,   CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
};

static struct {
    _Atomic(CUpti_SubscriberHandle) handle;
    atomic_bool ours[MAX_DOMAINS][MAX_IDS];

    // Released after its data, and acquired by on_callback.
    _Atomic(CUpti_CallbackFunc) guest_callback;
    _Atomic(void *) guest_data;
    atomic_bool guests[MAX_DOMAINS][MAX_IDS];
} subscription;

static void leave_callback(void *busy)
{
    *(bool *)busy = false;
}

// Inside a callback. One that the agent's own work sets off does nothing but count.
TP_THREAD_PART(is_busy, bool, leave_callback)

static CUptiResult enable_own(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (atomic_exchange(&subscription.ours[domain][id], enable) == enable ||
        (!enable && tp_load_relaxed(&subscription.guests[domain][id])))
        return CUPTI_SUCCESS;
    CUptiResult result = tp_cupti.cuptiEnableCallback(enable, subscription.handle, domain, id);
    // An older CUPTI does not know the newer calls, and a program that uses it cannot make them.
    return result == CUPTI_ERROR_INVALID_PARAMETER ? CUPTI_SUCCESS : result;
}

static void on_fatal_error(const CUpti_StateData *state)
{
    tp_error_once("recording stopped: CUPTI failed (%s)",
                  state->notification.message ? state->notification.message : "it gave no reason");
    tp_post_failure();
}

// There is no state to work with. Keep the count right, and keep no stale graph.
static void count_missed_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const CUpti_CallbackData *call)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && call->callbackSite == CUPTI_API_ENTER)
        return;
    tp_add_relaxed(&tp_lost.contexts, 1);
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || tp_changes_code(id)) {
        tp_add_relaxed(&tp_lost.node_changes, 1);
        tp_invalidate_caches();
    }
}

// Switching CUPTI while a context is made can crash the program, so those callbacks only time that.
static bool is_around_creation(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return domain == CUPTI_CB_DOMAIN_DRIVER_API && tp_creates_context(id);
}

// A helper's call, such as a data loader's copy, would have them come on while the launching thread waits.
// So would the count of devices, which the agent's own threads ask for.
static bool may_begin_records(const struct tp_thread *thread, CUpti_CallbackId id,
                              const CUpti_CallbackData *call)
{
    return call->callbackSite == CUPTI_API_ENTER && id != CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount &&
           !is_around_creation(CUPTI_CB_DOMAIN_DRIVER_API, id) &&
           (tp_is_launch(id) || (thread && tp_may_be_the_launcher(thread)));
}

static void collect(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    struct tp_thread *thread = tp_thread();
    if (tp_kinds_are_deferred() && domain == CUPTI_CB_DOMAIN_DRIVER_API &&
        may_begin_records(thread, id, data))
        tp_kinds_await();
    if (domain == CUPTI_CB_DOMAIN_STATE) {
        on_fatal_error(data);
    } else if (!thread || (*is_busy(thread) && domain == CUPTI_CB_DOMAIN_DRIVER_API)) {
        if (!thread || tp_driver_call(thread)->kind != TP_IN_OWN_WORK)
            count_missed_call(domain, id, data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        tp_on_resource(thread, id, data);
        if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && !tp_modules_want_announcements())
            enable_own(false, domain, id);
    } else {
        *is_busy(thread) = true;
        tp_handler_of(id)(thread, id, data);
        *is_busy(thread) = false;
    }
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    (void)unused;
    if ((unsigned)domain >= MAX_DOMAINS || id >= MAX_IDS)
        return;
    if (tp_load_relaxed(&subscription.ours[domain][id]) && tp_mode_of(tp_mode_word()) != TP_MODE_OFF) {
        int saved_errno = errno;
        collect(domain, id, data);
        errno = saved_errno;
    }
    CUpti_CallbackFunc guest = tp_load_acquire(&subscription.guest_callback);
    if (guest && tp_load_relaxed(&subscription.guests[domain][id]))
        guest(tp_load_relaxed(&subscription.guest_data), domain, id, data);
    if (tp_load_relaxed(&tp_finalizer_phase) != TP_FINALIZER_IDLE && !is_around_creation(domain, id))
        tp_finalizer_on_callback(domain, id, data);
}

static bool succeeded(CUptiResult result)
{
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        tp_error_once(
            "not recording: another tool (a profiler, a debugger or a second tpagent) already holds CUPTI");
    else if (result != CUPTI_SUCCESS)
        tp_error_once("not recording: the CUPTI at %s refuses to start (%s)", tp_cupti.path,
                      tp_cupti_result_name(result));
    return result == CUPTI_SUCCESS;
}

bool tp_subscribe(void)
{
    CUpti_SubscriberHandle handle;
    if (!succeeded(tp_cupti.cuptiSubscribe(&handle, on_callback, NULL)))
        return false;
    subscription.handle = handle;
    return true;
}

bool tp_enable_callbacks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tp_find_timed_calls);
    CUptiResult result = CUPTI_SUCCESS;
    for (CUpti_CallbackId id = 0; id < MAX_IDS && result == CUPTI_SUCCESS; id++)
        if (tp_handler_of(id))
            result = enable_own(true, CUPTI_CB_DOMAIN_DRIVER_API, id);
    for (size_t i = 0; i < TP_COUNT(resource_ids) && result == CUPTI_SUCCESS; i++)
        if (resource_ids[i] != CUPTI_CBID_RESOURCE_MODULE_LOADED || !tp_load_relaxed(&tp_lost.detaches))
            result = enable_own(true, CUPTI_CB_DOMAIN_RESOURCE, resource_ids[i]);
    // Older CUPTIs lack this domain.
    if (result == CUPTI_SUCCESS)
        enable_own(true, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    return succeeded(result);
}

void tp_unsubscribe(void)
{
    tp_cupti.cuptiUnsubscribe(subscription.handle);
    tp_subscription_is_gone();
}

void tp_subscription_is_gone(void)
{
    for (unsigned domain = 0; domain < MAX_DOMAINS; domain++)
        for (CUpti_CallbackId id = 0; id < MAX_IDS; id++)
            if (tp_load_relaxed(&subscription.ours[domain][id]))
                tp_store_relaxed(&subscription.ours[domain][id], false);
}

bool tp_guest_subscribe(CUpti_CallbackFunc callback, void *user_data, CUpti_SubscriberHandle *handle)
{
    if (callback && tp_load_acquire(&subscription.guest_callback))
        return false;
    tp_store_relaxed(&subscription.guest_data, user_data);
    tp_store_release(&subscription.guest_callback, callback);
    if (handle)
        *handle = subscription.handle;
    for (unsigned domain = 1; !callback && domain < MAX_DOMAINS; domain++)
        tp_guest_enable_domain(false, domain);
    return true;
}

void tp_guest_stop_callbacks(void)
{
    tp_store_release(&subscription.guest_callback, NULL);
}

CUptiResult tp_guest_enable_callback(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if ((unsigned)domain >= MAX_DOMAINS || id >= MAX_IDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    tp_store_relaxed(&subscription.guests[domain][id], enable);
    return tp_load_relaxed(&subscription.ours[domain][id])
               ? CUPTI_SUCCESS
               : tp_cupti.cuptiEnableCallback(enable, subscription.handle, domain, id);
}

CUptiResult tp_guest_enable_domain(bool enable, CUpti_CallbackDomain domain)
{
    if ((unsigned)domain >= MAX_DOMAINS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (CUpti_CallbackId id = 0; id < MAX_IDS; id++) {
        if (enable)
            tp_store_relaxed(&subscription.guests[domain][id], true);
        else if (tp_load_relaxed(&subscription.guests[domain][id]))
            tp_guest_enable_callback(false, domain, id);
    }
    return enable ? tp_cupti.cuptiEnableDomain(1, subscription.handle, domain) : CUPTI_SUCCESS;
}
