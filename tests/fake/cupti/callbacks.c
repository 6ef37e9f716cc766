// The one subscriber, and the calls that belong to neither half of CUPTI.
#include "tests/fake/cupti/parts.h"

struct CUpti_Subscriber_st {
    _Atomic CUpti_CallbackFunc callback;
    void *_Atomic user_data;
};

static struct CUpti_Subscriber_st subscriber;
static atomic_bool has_unrecorded_replay;
static _Atomic uint64_t restarts_when_finalized;

static void call_subscriber(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc callback = atomic_load_explicit(&subscriber.callback, memory_order_relaxed);
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
        const CUpti_ModuleResourceData *module = ((const CUpti_ResourceData *)data)->resourceDescriptor;
        fake_add(FAKE_module_copies, (int64_t)module->cubinSize);
    }
    if (callback)
        callback(atomic_load_explicit(&subscriber.user_data, memory_order_relaxed), domain, id, data);
}

static void observe(const struct fake_work *work)
{
    bool has_recorded =
        fake_load(FAKE_restarts) > atomic_load_explicit(&restarts_when_finalized, memory_order_relaxed);
    if (work->node && has_recorded && !fake_load(FAKE_kernel_records))
        atomic_store_explicit(&has_unrecorded_replay, true, memory_order_relaxed);
    activity_record(work);
    sampling_record(work);
}

static void finalize(void);

static struct fake_hooks hooks = {.callback = call_subscriber, .work = observe, .finalize = finalize};

CUptiResult cupti_enter(void)
{
    if (fake_forked())
        fake_misuse("CUPTI was called in a forked child");
    if (fake_count_down(FAKE_fail_cupti) == 1)
        return CUPTI_ERROR_UNKNOWN;
    struct fake_hooks *attached = atomic_load_explicit(&fake_hooks, memory_order_relaxed);
    if (!attached && atomic_compare_exchange_strong(&fake_hooks, &attached, &hooks))
        return CUPTI_SUCCESS;
    return attached == &hooks ? CUPTI_SUCCESS : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

static void enable_domain(CUpti_CallbackDomain domain, bool enable)
{
    for (size_t id = 0; id < FAKE_CALLBACK_IDS; id++)
        hooks.enabled[domain][id] = enable;
}

static void unsubscribe(void)
{
    for (CUpti_CallbackDomain domain = 0; (int)domain < FAKE_DOMAINS; domain++)
        enable_domain(domain, false);
    subscriber.callback = NULL;
    fake_values[FAKE_subscribers] = 0;
}

static void finalize(void)
{
    unsubscribe();
    activity_finalize();
    atomic_store(&restarts_when_finalized, fake_load(FAKE_restarts));
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *user_data)
{
    CUPTI_ENTER();
    if (fake_load(FAKE_creating) && fake_load(FAKE_creation_ms))
        fake_misuse("cuptiSubscribe while a context is being created");
    if (atomic_exchange(&fake_values[FAKE_subscribers], 1))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber.user_data = user_data;
    subscriber.callback = callback;
    *handle = &subscriber;
    return CUPTI_SUCCESS;
}

static bool is_subscribed(CUpti_SubscriberHandle handle)
{
    return handle == &subscriber && subscriber.callback;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    CUPTI_ENTER();
    if (!is_subscribed(handle))
        return CUPTI_ERROR_INVALID_PARAMETER;
    unsubscribe();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id)
{
    CUPTI_ENTER();
    if (!is_subscribed(handle) || (int)domain >= FAKE_DOMAINS || id >= FAKE_CALLBACK_IDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    hooks.enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain)
{
    CUPTI_ENTER();
    if (!is_subscribed(handle) || (int)domain >= FAKE_DOMAINS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    enable_domain(domain, enable);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    CUPTI_ENTER();
    fake_add(FAKE_finalized, 1);
    if (atomic_load(&has_unrecorded_replay))
        fake_misuse("CUPTI was finalised after a replay with kernel records off");
    if (fake_load(FAKE_launching))
        fake_misuse("CUPTI was finalised while another thread was launching");
    if (fake_load(FAKE_capturing))
        fake_misuse("CUPTI was finalised during a capture");
    if (activity_never_ends())
        fake_misuse("CUPTI was finalised, and waits for a kernel that never ends");
    finalize();
    fake_values[FAKE_correlation] = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    if (fake_count_down(FAKE_fail_cupti) == 1)
        return CUPTI_ERROR_UNKNOWN;
    *version = FAKE_CUPTI_VERSION;
    return CUPTI_SUCCESS;
}

// Knows only the calls in which the fake driver can wait.
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
#define NAMED(call) [CUPTI_DRIVER_TRACE_CBID_##call] = #call
    static const char *const names[] = {
        NAMED(cuStreamSynchronize),  NAMED(cuCtxSynchronize),     NAMED(cuMemAlloc_v2),
        NAMED(cuMemFree_v2),         NAMED(cuMemHostAlloc),       NAMED(cuMemcpyHtoDAsync_v2),
        NAMED(cuMemcpyDtoHAsync_v2), NAMED(cuMemcpyDtoDAsync_v2), NAMED(cuMemcpyPeerAsync),
        NAMED(cuMemcpyDtoH_v2),      NAMED(cuMemsetD8_v2),        NAMED(cuMemsetD8Async),
    };
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= sizeof names / sizeof *names || !names[id])
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = names[id];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    switch (result) {
#define NAME(code)                                                                                           \
    case code:                                                                                               \
        *text = #code;                                                                                       \
        return CUPTI_SUCCESS
        NAME(CUPTI_SUCCESS);
        NAME(CUPTI_ERROR_HARDWARE);
        NAME(CUPTI_ERROR_INVALID_OPERATION);
        NAME(CUPTI_ERROR_INVALID_PARAMETER);
        NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
        NAME(CUPTI_ERROR_UNKNOWN);
#undef NAME
    default:
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *id)
{
    CUPTI_ENTER();
    if (!node)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *id = fake_node_id(node);
    return CUPTI_SUCCESS;
}

// PyTorch cannot be loaded without these. No test depends on what they do.
#define UNSUPPORTED(name)                                                                                    \
    CUptiResult unsupported_##name(void) __asm__(#name);                                                     \
    CUptiResult unsupported_##name(void)                                                                     \
    {                                                                                                        \
        return CUPTI_ERROR_NOT_SUPPORTED;                                                                    \
    }

UNSUPPORTED(cuptiActivityEnableCudaEventDeviceTimestamps)
UNSUPPORTED(cuptiActivityEnableDriverApi)
UNSUPPORTED(cuptiActivityEnableRuntimeApi)
UNSUPPORTED(cuptiActivityPopExternalCorrelationId)
UNSUPPORTED(cuptiActivityPushExternalCorrelationId)

// The second API, which a process that has used the first cannot use.
UNSUPPORTED(cuptiSubscribe_v2)
UNSUPPORTED(cuptiActivityRegisterCallbacks_v2)
UNSUPPORTED(cuptiActivitySetAttribute_v2)
UNSUPPORTED(cuptiActivityEnable_v2)
UNSUPPORTED(cuptiActivityDisable_v2)
UNSUPPORTED(cuptiActivityGetNextRecord_v2)
