#include "agent/sources/cupti/subscriber.h"

#include "agent/control/control.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/worker.h"
#include "agent/driver/graphs.h"
#include "agent/driver/launches.h"
#include "agent/driver/modules.h"

#include <errno.h>

enum {
    // Well above the ids and domains of CUDA 13.
    MAX_IDS = 2048,
    MAX_DOMAINS = 16,
};

typedef void call_handler(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);

static call_handler on_begin_capture_call, on_end_capture_call, on_profiler_call;

// Driver calls only: the runtime API makes these same calls, under its own correlation id. They stay enabled
// in every state, since switching one under a thread that is inside it corrupts or hangs CUPTI.
#define CALL(name) [CUPTI_DRIVER_TRACE_CBID_##name]
static call_handler *const handlers[] = {
    CALL(cuLaunchKernel) = tp_on_launch_call,
    CALL(cuLaunchKernel_ptsz) = tp_on_launch_call,
    CALL(cuLaunchKernelEx) = tp_on_launch_call,
    CALL(cuLaunchKernelEx_ptsz) = tp_on_launch_call,
    CALL(cuLaunchCooperativeKernel) = tp_on_launch_call,
    CALL(cuLaunchCooperativeKernel_ptsz) = tp_on_launch_call,
    CALL(cuGraphLaunch) = tp_on_launch_call,
    CALL(cuGraphLaunch_ptsz) = tp_on_launch_call,

    CALL(cuModuleLoad) = tp_on_module_load_call,
    CALL(cuModuleLoadData) = tp_on_module_load_call,
    CALL(cuModuleLoadDataEx) = tp_on_module_load_call,
    CALL(cuModuleLoadFatBinary) = tp_on_module_load_call,
    CALL(cuLibraryLoadData) = tp_on_library_load_call,
    CALL(cuLibraryLoadFromFile) = tp_on_library_load_call,
    CALL(cuModuleUnload) = tp_on_unload_call,
    CALL(cuLibraryUnload) = tp_on_unload_call,

    CALL(cuStreamBeginCapture) = on_begin_capture_call,
    CALL(cuStreamBeginCapture_ptsz) = on_begin_capture_call,
    CALL(cuStreamBeginCapture_v2) = on_begin_capture_call,
    CALL(cuStreamBeginCapture_v2_ptsz) = on_begin_capture_call,
    CALL(cuStreamBeginCaptureToGraph) = on_begin_capture_call,
    CALL(cuStreamBeginCaptureToGraph_ptsz) = on_begin_capture_call,
    CALL(cuStreamEndCapture) = on_end_capture_call,
    CALL(cuStreamEndCapture_ptsz) = on_end_capture_call,

    CALL(cuGraphInstantiate) = tp_on_instantiate_call,
    CALL(cuGraphInstantiate_v2) = tp_on_instantiate_call,
    CALL(cuGraphInstantiateWithFlags) = tp_on_instantiate_call,
    CALL(cuGraphInstantiateWithParams) = tp_on_instantiate_call,
    CALL(cuGraphInstantiateWithParams_ptsz) = tp_on_instantiate_call,
    CALL(cuGraphAddKernelNode) = tp_on_graph_call,
    CALL(cuGraphAddKernelNode_v2) = tp_on_graph_call,
    CALL(cuGraphAddNode) = tp_on_graph_call,
    CALL(cuGraphAddNode_v2) = tp_on_graph_call,
    CALL(cuGraphKernelNodeSetParams) = tp_on_graph_call,
    CALL(cuGraphKernelNodeSetParams_v2) = tp_on_graph_call,
    CALL(cuGraphNodeSetParams) = tp_on_graph_call,
    CALL(cuGraphExecKernelNodeSetParams) = tp_on_graph_call,
    CALL(cuGraphExecKernelNodeSetParams_v2) = tp_on_graph_call,
    CALL(cuGraphExecNodeSetParams) = tp_on_graph_call,
    CALL(cuGraphExecChildGraphNodeSetParams) = tp_on_graph_call,
    CALL(cuGraphExecUpdate) = tp_on_graph_call,
    CALL(cuGraphExecUpdate_v2) = tp_on_graph_call,
    CALL(cuGraphNodeSetEnabled) = tp_on_graph_call,
    CALL(cuGraphKernelNodeSetAttribute) = tp_on_graph_call,
    CALL(cuGraphConditionalHandleCreate) = tp_on_graph_call,
    CALL(cuGraphExecDestroy) = tp_on_graph_call,

    CALL(cuProfilerStart) = on_profiler_call,
    CALL(cuProfilerStop) = on_profiler_call,
};

static const CUpti_CallbackId resource_ids[] = {
    CUPTI_CBID_RESOURCE_MODULE_LOADED,     CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,   CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
};

static CUpti_SubscriberHandle subscriber;
static atomic_bool ours[MAX_DOMAINS][MAX_IDS];

static _Atomic(CUpti_CallbackFunc) guest_callback;
static _Atomic(void *) guest_data;
static atomic_bool guests[MAX_DOMAINS][MAX_IDS];

static _Atomic uint32_t captures;
static _Atomic(CUcontext) last_context;

static CUptiResult enable_own(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (atomic_exchange(&ours[domain][id], enable) == enable ||
        (!enable && tp_load_relaxed(&guests[domain][id])))
        return CUPTI_SUCCESS;
    CUptiResult result = tp_cupti.cuptiEnableCallback(enable, subscriber, domain, id);
    // An older CUPTI does not know the newer calls, and a program that uses it cannot make them.
    return result == CUPTI_ERROR_INVALID_PARAMETER ? CUPTI_SUCCESS : result;
}

static void on_begin_capture_call(struct tp_thread *thread, CUpti_CallbackId id,
                                  const CUpti_CallbackData *call)
{
    (void)thread;
    (void)id;
    if (tp_call_succeeded(call))
        atomic_fetch_add(&captures, 1);
}

static void on_end_capture_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)thread;
    (void)id;
    if (!tp_call_succeeded(call) && (call->callbackSite != CUPTI_API_EXIT ||
                                     tp_call_result(call) != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))
        return;
    uint32_t count = tp_load_relaxed(&captures);
    while (count && !atomic_compare_exchange_weak(&captures, &count, count - 1))
        continue;
}

static void on_profiler_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)thread;
    if (call->callbackSite == CUPTI_API_EXIT)
        tp_control_set_paused(id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, 0);
}

static void on_resource(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    CUcontext context = resource->context;
    switch (id) {
    case CUPTI_CBID_RESOURCE_CONTEXT_CREATED:
        tp_store_release(&last_context, context);
        break;
    case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
        atomic_compare_exchange_strong(&last_context, &context, NULL);
        tp_on_context_ending(context);
        break;
    case CUPTI_CBID_RESOURCE_MODULE_LOADED:
        tp_on_module_loaded(thread, resource);
        if (!tp_modules_want_announcements())
            enable_own(false, CUPTI_CB_DOMAIN_RESOURCE, id);
        break;
    case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
        tp_on_module_unloading(resource);
        break;
    default:
        tp_on_node_resource(thread, id, resource);
        break;
    }
}

static void on_fatal_error(const CUpti_StateData *state)
{
    tp_error_once("recording stopped: CUPTI failed (%s)",
                  state->notification.message ? state->notification.message : "it gave no reason");
    tp_control_fail();
}

// There is no state to work with. Keep the count right, and keep no stale graph.
static void count_missed_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const CUpti_CallbackData *call)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && call->callbackSite == CUPTI_API_ENTER)
        return;
    tp_add_relaxed(&tp_lost.contexts, 1);
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || handlers[id] != tp_on_launch_call) {
        tp_add_relaxed(&tp_lost.node_changes, 1);
        tp_invalidate_thread_caches();
    }
}

static void collect(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    struct tp_thread *thread = tp_thread();
    if (domain == CUPTI_CB_DOMAIN_STATE) {
        on_fatal_error(data);
    } else if (!thread || (thread->busy && domain == CUPTI_CB_DOMAIN_DRIVER_API)) {
        count_missed_call(domain, id, data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(thread, id, data);
    } else {
        thread->busy = true;
        handlers[id](thread, id, data);
        thread->busy = false;
    }
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    (void)unused;
    if ((unsigned)domain >= MAX_DOMAINS || id >= MAX_IDS)
        return;
    if (tp_load_relaxed(&ours[domain][id]) && tp_mode_of(tp_mode_word()) != TP_MODE_OFF) {
        int saved_errno = errno;
        collect(domain, id, data);
        errno = saved_errno;
    }
    CUpti_CallbackFunc guest = tp_load_acquire(&guest_callback);
    if (guest && tp_load_relaxed(&guests[domain][id]))
        guest(tp_load_relaxed(&guest_data), domain, id, data);
}

bool tp_subscribe(void)
{
    CUptiResult result = tp_cupti.cuptiSubscribe(&subscriber, on_callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        tp_error_once(
            "not recording: another tool (a profiler, a debugger or a second tpagent) already holds CUPTI");
        return false;
    }
    bool subscribed = result == CUPTI_SUCCESS;
    for (CUpti_CallbackId id = 0; id < TP_COUNT(handlers) && result == CUPTI_SUCCESS; id++)
        if (handlers[id])
            result = enable_own(true, CUPTI_CB_DOMAIN_DRIVER_API, id);
    for (size_t i = 0; i < TP_COUNT(resource_ids) && result == CUPTI_SUCCESS; i++)
        result = enable_own(true, CUPTI_CB_DOMAIN_RESOURCE, resource_ids[i]);
    if (result == CUPTI_SUCCESS) {
        // Older CUPTIs lack this domain.
        enable_own(true, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
        return true;
    }
    tp_error_once("not recording: the CUPTI at %s refuses to start (%s)", tp_cupti.path,
                  tp_cupti_result_name(result));
    if (subscribed)
        tp_unsubscribe();
    return false;
}

void tp_unsubscribe(void)
{
    tp_cupti.cuptiUnsubscribe(subscriber);
}

void tp_check_for_device_fault(void)
{
    // Querying the default stream would break a capture.
    CUcontext context = tp_load_acquire(&last_context);
    if (!context || atomic_load(&captures) || TP_DRIVER(cuCtxPushCurrent_v2, context) != CUDA_SUCCESS)
        return;
    tp_note_device_fault(TP_DRIVER(cuStreamQuery, NULL));
    TP_DRIVER(cuCtxPopCurrent_v2, &context);
}

bool tp_guest_subscribe(CUpti_CallbackFunc callback, void *user_data, CUpti_SubscriberHandle *handle)
{
    if (callback && tp_load_acquire(&guest_callback))
        return false;
    tp_store_relaxed(&guest_data, user_data);
    tp_store_release(&guest_callback, callback);
    if (handle)
        *handle = subscriber;
    for (unsigned domain = 1; !callback && domain < MAX_DOMAINS; domain++)
        tp_guest_enable_domain(false, domain);
    return true;
}

void tp_guest_stop_callbacks(void)
{
    tp_store_release(&guest_callback, NULL);
}

CUptiResult tp_guest_enable_callback(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if ((unsigned)domain >= MAX_DOMAINS || id >= MAX_IDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    tp_store_relaxed(&guests[domain][id], enable);
    return tp_load_relaxed(&ours[domain][id]) ? CUPTI_SUCCESS
                                              : tp_cupti.cuptiEnableCallback(enable, subscriber, domain, id);
}

CUptiResult tp_guest_enable_domain(bool enable, CUpti_CallbackDomain domain)
{
    if ((unsigned)domain >= MAX_DOMAINS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (CUpti_CallbackId id = 0; id < MAX_IDS; id++) {
        if (enable)
            tp_store_relaxed(&guests[domain][id], true);
        else if (tp_load_relaxed(&guests[domain][id]))
            tp_guest_enable_callback(false, domain, id);
    }
    return enable ? tp_cupti.cuptiEnableDomain(1, subscriber, domain) : CUPTI_SUCCESS;
}
