#include "agent/sources/cupti/calls.h"

#include "agent/context/torch/switch.h"
#include "agent/core/losses.h"
#include "agent/core/mailbox.h"
#include "agent/core/settings.h"
#include "agent/core/timed_functions.h"
#include "agent/driver/call.h"
#include "agent/driver/faults.h"
#include "agent/driver/graphs.h"
#include "agent/driver/habits.h"
#include "agent/driver/inputs/inputs.h"
#include "agent/driver/launches.h"
#include "agent/driver/modules.h"
#include "agent/driver/timed_calls.h"
#include "agent/sources/cupti/correlation.h"
#include "agent/sources/cupti/lines/source.h"

#define ID(name) CUPTI_DRIVER_TRACE_CBID_##name
// The call, or its variant for a per-thread default stream.
#define IS(id, name) ((id) == CUPTI_DRIVER_TRACE_CBID_##name || (id) == ID(name##_ptsz))

// Calls of CUDA 13.2 to 13.4, whose headers the build does not need.
enum {
    BEGIN_CAPTURE_TO_CIG = 783,
    BEGIN_CAPTURE_TO_CIG_PTSZ = 814,
    END_CAPTURE_TO_CIG = 815,
    END_CAPTURE_TO_CIG_PTSZ = 816,
    BEGIN_RECAPTURE = 846,
    BEGIN_RECAPTURE_PTSZ = 847,
    // These two have the parameters of the version before.
    ADD_NODE_V3 = 863,
    NODE_SET_PARAMS_V2 = 864,
};

static bool has_returned(const CUpti_CallbackData *call, CUresult result)
{
    return call->callbackSite == CUPTI_API_EXIT && *(const CUresult *)call->functionReturnValue == result;
}

static void read_launch(struct tp_launch_call *launch, CUpti_CallbackId id, const void *parameters)
{
    if (IS(id, cuGraphLaunch)) {
        const cuGraphLaunch_params *replay = parameters;
        launch->site = (struct tp_site_fields){.api = TPAGENT__API__API_GRAPH_LAUNCH,
                                               .function = (uintptr_t)replay->hGraph,
                                               .stream = (uintptr_t)replay->hStream};
    } else if (IS(id, cuLaunchKernelEx)) {
        const cuLaunchKernelEx_params *call = parameters;
        const CUlaunchConfig *config = call->config ? call->config : &(const CUlaunchConfig){0};
        launch->site = (struct tp_site_fields){.api = TPAGENT__API__API_LAUNCH_EX,
                                               .function = (uintptr_t)call->f,
                                               .stream = (uintptr_t)config->hStream,
                                               TP_LAUNCH_SHAPE(config)};
        launch->parameters = (struct tp_parameter_source){call->kernelParams, call->extra};
        launch->attributes = config->attrs;
        launch->attribute_count = config->numAttrs;
    } else {
        // A cooperative launch has the same parameters, less the last.
        const cuLaunchCooperativeKernel_params *call = parameters;
        bool plain = IS(id, cuLaunchKernel);
        launch->site = (struct tp_site_fields){.api = plain ? TPAGENT__API__API_LAUNCH
                                                            : TPAGENT__API__API_LAUNCH_COOPERATIVE,
                                               .function = (uintptr_t)call->f,
                                               .stream = (uintptr_t)call->hStream,
                                               TP_LAUNCH_SHAPE(call)};
        launch->parameters.pointers = call->kernelParams;
        launch->parameters.extra = plain ? ((const cuLaunchKernel_params *)parameters)->extra : NULL;
    }
    launch->site.per_thread_stream = id == ID(cuGraphLaunch_ptsz) || id == ID(cuLaunchKernelEx_ptsz) ||
                                     id == ID(cuLaunchKernel_ptsz) ||
                                     id == ID(cuLaunchCooperativeKernel_ptsz);
}

static uint32_t stream_id(CUcontext context, CUstream stream)
{
    uint32_t id = UINT32_MAX;
    TP_OPTIONAL_CUPTI(cuptiGetStreamIdEx, context, stream, false, &id);
    return id;
}

__attribute__((noinline)) static void look_inside(struct tp_thread *thread, CUpti_CallbackId id,
                                                  const CUpti_CallbackData *call)
{
    struct tp_launch_call launch = {0};
    read_launch(&launch, id, call->functionParams);
    if (tp_collects(TP_COLLECT_LINES) && call->context) {
        tp_driver_call_begin(thread, TP_IN_OWN_WORK);
        tp_lines_note_launch(call->context);
        tp_driver_call_end(thread);
    }
    if (!tp_collects(TP_COLLECT_TENSORS) || launch.site.api == TPAGENT__API__API_GRAPH_LAUNCH)
        return;
    CUstream stream = (CUstream)launch.site.stream;
    stream = !stream && launch.site.per_thread_stream ? CU_STREAM_PER_THREAD : stream;
    tp_inputs_read(thread, &(struct tp_coming_launch){call->context, (CUfunction)launch.site.function, stream,
                                                      stream_id});
}

static void on_launch(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (call->callbackSite == CUPTI_API_ENTER) {
        if (tp_collects(TP_COLLECT_LINES | TP_COLLECT_TENSORS))
            look_inside(thread, id, call);
        tp_launch_begin(thread, tp_correlation(call->correlationId));
        return;
    }
    struct tp_launch_call launch = {.name = call->symbolName,
                                    .correlation = tp_correlation(call->correlationId),
                                    .result = *(const CUresult *)call->functionReturnValue};
    read_launch(&launch, id, call->functionParams);
    tp_launch_end(thread, &launch);
}

static void on_load(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    bool is_library = id == ID(cuLibraryLoadData) || id == ID(cuLibraryLoadFromFile);
    if (call->callbackSite == CUPTI_API_ENTER) {
        tp_driver_call_begin(thread, is_library ? TP_IN_LIBRARY_LOAD : TP_IN_MODULE_LOAD);
        return;
    }
    // Every load call starts with these two parameters.
    const cuModuleLoadData_params *parameters = call->functionParams;
    bool from_file = id == ID(cuModuleLoad) || id == ID(cuLibraryLoadFromFile);
    tp_load_end(thread,
                &(struct tp_load_call){has_returned(call, CUDA_SUCCESS) ? (uintptr_t)*parameters->module : 0,
                                       from_file ? parameters->image : NULL,
                                       from_file ? NULL : parameters->image, call->context});
}

// Before the call: once it returns, another thread may be given the same handle.
static void on_destroy(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)thread;
    if (call->callbackSite == CUPTI_API_ENTER && id == ID(cuGraphExecDestroy))
        tp_graph_destroy_executable(((const cuGraphExecDestroy_params *)call->functionParams)->hGraphExec);
    else if (call->callbackSite == CUPTI_API_ENTER)
        tp_module_unloading((uintptr_t)((const cuModuleUnload_params *)call->functionParams)->hmod);
}

static void on_capture(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)thread;
    bool ends = IS(id, cuStreamEndCapture) || id == END_CAPTURE_TO_CIG || id == END_CAPTURE_TO_CIG_PTSZ;
    if ((id == BEGIN_RECAPTURE || id == BEGIN_RECAPTURE_PTSZ) && has_returned(call, CUDA_SUCCESS))
        tp_graph_begin_recapture();
    if (has_returned(call, CUDA_SUCCESS) ||
        (ends && has_returned(call, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))) {
        tp_note_capture(!ends);
        tp_operators_note_capture(!ends);
    }
    if (!ends)
        tp_note_capture_request(call->callbackSite == CUPTI_API_ENTER);
}

static void on_instantiate(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)id;
    // Every cuGraphInstantiate* call starts with this parameter.
    const cuGraphInstantiateWithFlags_params *parameters = call->functionParams;
    if (call->callbackSite == CUPTI_API_ENTER)
        tp_driver_call_begin(thread, TP_IN_INSTANTIATE);
    else
        tp_graph_instantiate_end(thread, has_returned(call, CUDA_SUCCESS) ? *parameters->phGraphExec : NULL);
}

static uint64_t node_id(CUgraphNode node)
{
    uint64_t id = 0;
    if (node && tp_cupti.cuptiGetGraphNodeId(node, &id) != CUPTI_SUCCESS) {
        tp_graph_distrust_counts();
        tp_add_relaxed(&tp_lost.node_changes, 1);
        return 0;
    }
    return id;
}

static void set_any_node(struct tp_thread *thread, CUgraphExec handle, CUgraphNode node,
                         const CUgraphNodeParams *parameters)
{
    if (parameters->type == CU_GRAPH_NODE_TYPE_KERNEL && handle)
        tp_graph_set_executable_node(thread, handle, node_id(node), (const void *)&parameters->kernel);
    else if (parameters->type == CU_GRAPH_NODE_TYPE_KERNEL)
        tp_graph_set_node(thread, node_id(node), (const void *)&parameters->kernel);
    else if (parameters->type == CU_GRAPH_NODE_TYPE_GRAPH && handle)
        tp_graph_update_executable(handle);
}

static void add_any_node(struct tp_thread *thread, CUgraphNode node, const CUgraphNodeParams *parameters,
                         size_t dependencies)
{
    if (parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        tp_graph_note_conditional(dependencies);
    set_any_node(thread, NULL, node, parameters);
}

static void on_graph_change(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (!has_returned(call, CUDA_SUCCESS))
        return;
    tp_note_habit(TP_HABIT_MUTABLE_GRAPHS);
    const cuGraphAddKernelNode_params *add_kernel = call->functionParams;
    const cuGraphAddNode_params *add = call->functionParams;
    const cuGraphAddNode_v2_params *add_v2 = call->functionParams;
    const cuGraphKernelNodeSetParams_params *set_kernel = call->functionParams;
    const cuGraphNodeSetParams_params *set = call->functionParams;
    const cuGraphExecKernelNodeSetParams_params *update_kernel = call->functionParams;
    const cuGraphExecNodeSetParams_params *update = call->functionParams;
    const cuGraphNodeSetEnabled_params *enable = call->functionParams;
    const cuGraphKernelNodeSetAttribute_params *attribute = call->functionParams;
    if (id == ID(cuGraphAddKernelNode) || id == ID(cuGraphAddKernelNode_v2))
        tp_graph_set_node(thread, node_id(*add_kernel->phGraphNode), add_kernel->nodeParams);
    else if (id == ID(cuGraphAddNode))
        add_any_node(thread, *add->phGraphNode, add->nodeParams, add->numDependencies);
    else if (id == ID(cuGraphAddNode_v2) || id == ADD_NODE_V3)
        add_any_node(thread, *add_v2->phGraphNode, add_v2->nodeParams, add_v2->numDependencies);
    else if (id == ID(cuGraphKernelNodeSetParams) || id == ID(cuGraphKernelNodeSetParams_v2))
        tp_graph_set_node(thread, node_id(set_kernel->hNode), set_kernel->nodeParams);
    else if (id == ID(cuGraphNodeSetParams) || id == NODE_SET_PARAMS_V2)
        set_any_node(thread, NULL, set->hNode, set->nodeParams);
    else if (id == ID(cuGraphExecKernelNodeSetParams) || id == ID(cuGraphExecKernelNodeSetParams_v2))
        tp_graph_set_executable_node(thread, update_kernel->hGraphExec, node_id(update_kernel->hNode),
                                     update_kernel->nodeParams);
    else if (id == ID(cuGraphExecNodeSetParams))
        set_any_node(thread, update->hGraphExec, update->hNode, update->nodeParams);
    else if (id == ID(cuGraphNodeSetEnabled))
        tp_graph_enable_node(enable->hGraphExec, node_id(enable->hNode), enable->isEnabled);
    else if (id == ID(cuGraphKernelNodeSetAttribute) &&
             attribute->attr == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE &&
             attribute->value->deviceUpdatableKernelNode.deviceUpdatable)
        tp_graph_let_device_update_node(node_id(attribute->hNode));
    else if (id == ID(cuGraphExecUpdate) || id == ID(cuGraphExecUpdate_v2) ||
             id == ID(cuGraphExecChildGraphNodeSetParams))
        tp_graph_update_executable(((const cuGraphExecUpdate_v2_params *)call->functionParams)->hGraphExec);
    // The GPU decides how often a conditional body runs.
    else if (id == ID(cuGraphConditionalHandleCreate))
        tp_graph_distrust_counts();
}

static void on_profiler(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)thread;
    // After a stop, a detached CUPTI would never report the start.
    if (call->callbackSite == CUPTI_API_EXIT && !tp_detaches())
        tp_post_pause(id == ID(cuProfilerStop), 0);
}

// The step clock makes this call only so that the finalizer gets a callback.
static void on_probe(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)thread;
    (void)id;
    (void)call;
}

// The tp_timed_function_number of each id. CUPTI's names spare a list of each function's many variants.
static uint8_t timed_functions[TP_MAX_CALLBACK_IDS];

void tp_find_timed_calls(void)
{
    const char *name;
    for (CUpti_CallbackId id = 1; tp_collects(TP_COLLECT_HOST) && id < TP_MAX_CALLBACK_IDS; id++)
        if (tp_cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name)
            timed_functions[id] = tp_timed_function_number(name);
}

static void on_timed_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (call->callbackSite == CUPTI_API_ENTER)
        tp_timed_call_begin(thread, timed_functions[id], tp_correlation(call->correlationId));
    else
        tp_timed_call_end(thread, timed_functions[id]);
}

// Driver calls only: the runtime API makes these same calls, under its own correlation id. They stay enabled
// in every state, since switching one under a thread that is inside it corrupts or hangs CUPTI.
// These paste the name themselves, since cuda.h defines many a name as its newest version.
#define WITH_PTSZ(name, handler)                                                                             \
    [CUPTI_DRIVER_TRACE_CBID_##name] = (handler), [CUPTI_DRIVER_TRACE_CBID_##name##_ptsz] = (handler)
#define WITH_V2(name, handler)                                                                               \
    [CUPTI_DRIVER_TRACE_CBID_##name] = (handler), [CUPTI_DRIVER_TRACE_CBID_##name##_v2] = (handler)
static tp_call_handler *const handlers[] = {
    WITH_PTSZ(cuLaunchKernel, on_launch),
    WITH_PTSZ(cuLaunchKernelEx, on_launch),
    WITH_PTSZ(cuLaunchCooperativeKernel, on_launch),
    WITH_PTSZ(cuGraphLaunch, on_launch),

    [ID(cuModuleLoad)] = on_load,
    [ID(cuModuleLoadData)] = on_load,
    [ID(cuModuleLoadDataEx)] = on_load,
    [ID(cuModuleLoadFatBinary)] = on_load,
    [ID(cuLibraryLoadData)] = on_load,
    [ID(cuLibraryLoadFromFile)] = on_load,
    [ID(cuModuleUnload)] = on_destroy,
    [ID(cuLibraryUnload)] = on_destroy,
    [ID(cuGraphExecDestroy)] = on_destroy,

    WITH_PTSZ(cuStreamBeginCapture, on_capture),
    WITH_PTSZ(cuStreamBeginCapture_v2, on_capture),
    WITH_PTSZ(cuStreamBeginCaptureToGraph, on_capture),
    WITH_PTSZ(cuStreamEndCapture, on_capture),
    [BEGIN_CAPTURE_TO_CIG] = on_capture,
    [BEGIN_CAPTURE_TO_CIG_PTSZ] = on_capture,
    [END_CAPTURE_TO_CIG] = on_capture,
    [END_CAPTURE_TO_CIG_PTSZ] = on_capture,
    [BEGIN_RECAPTURE] = on_capture,
    [BEGIN_RECAPTURE_PTSZ] = on_capture,

    WITH_V2(cuGraphInstantiate, on_instantiate),
    [ID(cuGraphInstantiateWithFlags)] = on_instantiate,
    WITH_PTSZ(cuGraphInstantiateWithParams, on_instantiate),
    WITH_V2(cuGraphAddKernelNode, on_graph_change),
    WITH_V2(cuGraphAddNode, on_graph_change),
    WITH_V2(cuGraphKernelNodeSetParams, on_graph_change),
    WITH_V2(cuGraphExecKernelNodeSetParams, on_graph_change),
    WITH_V2(cuGraphExecUpdate, on_graph_change),
    [ADD_NODE_V3] = on_graph_change,
    [ID(cuGraphNodeSetParams)] = on_graph_change,
    [NODE_SET_PARAMS_V2] = on_graph_change,
    [ID(cuGraphExecNodeSetParams)] = on_graph_change,
    [ID(cuGraphExecChildGraphNodeSetParams)] = on_graph_change,
    [ID(cuGraphNodeSetEnabled)] = on_graph_change,
    [ID(cuGraphKernelNodeSetAttribute)] = on_graph_change,
    [ID(cuGraphConditionalHandleCreate)] = on_graph_change,

    [ID(cuProfilerStart)] = on_profiler,
    [ID(cuProfilerStop)] = on_profiler,
};

tp_call_handler *tp_handler_of(CUpti_CallbackId id)
{
    if (id < TP_COUNT(handlers) && handlers[id])
        return handlers[id];
    if (id == ID(cuDeviceGetCount) && tp_detaches())
        return on_probe;
    return timed_functions[id] ? on_timed_call : NULL;
}

bool tp_is_launch(CUpti_CallbackId id)
{
    return tp_handler_of(id) == on_launch;
}

bool tp_creates_context(CUpti_CallbackId id)
{
    return timed_functions[id] &&
           tp_timed_function(timed_functions[id])->api == TPAGENT__API__API_CREATE_CONTEXT;
}

bool tp_changes_code(CUpti_CallbackId id)
{
    return !tp_is_launch(id) && tp_handler_of(id) != on_timed_call && tp_handler_of(id) != on_probe;
}

void tp_on_resource(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    const CUpti_ModuleResourceData *module = resource->resourceDescriptor;
    const CUpti_GraphData *graph = resource->resourceDescriptor;
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
        tp_note_context(resource->context, true);
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        tp_note_context(resource->context, false);
        tp_lines_before_end_of(resource->context);
        tp_own_stream_ends_with(resource->context);
        tp_modules_end_with(resource->context);
    } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
        struct tp_image cubin = {module->pCubin, module->cubinSize};
        tp_image_loaded(thread, resource->context, module->moduleId, cubin);
        if (tp_collects(TP_COLLECT_LINES))
            tp_lines_note_cubin(cubin);
    } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
        tp_lines_before_unload();
        tp_image_unloading(resource->context, module->moduleId);
    } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
        tp_graph_clone_node(thread, node_id(graph->node), node_id(graph->originalNode));
    } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) {
        tp_graph_destroy_node(node_id(graph->node));
    } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED && tp_driver_call(thread)->kind == TP_IN_LAUNCH) {
        // The launch was captured even if CUPTI does not name its node, and must not be awaited as a run.
        uint64_t node = node_id(graph->node);
        tp_driver_call(thread)->created = node ? node : TP_UNNAMED_NODE;
    }
}
