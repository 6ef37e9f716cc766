#include "agent/driver/launches.h"

#include "agent/context/native_stack.h"
#include "agent/context/python/stack.h"
#include "agent/context/ranges.h"
#include "agent/context/triton/arguments.h"
#include "agent/context/triton/bridge.h"
#include "agent/control/exit.h"
#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/driver/graphs.h"

struct launch {
    struct tp_known_kernel *kernel;
    CUfunction function;
    struct tp_parameter_source parameters;
    bool device_updatable;
    union {
        struct tp_launch_record record;
        uint8_t bytes[sizeof(struct tp_launch_record) + TP_MAX_ARGUMENT_BYTES + 8];
    };
};

static atomic_bool has_recorded_replay;

bool tp_take_recorded_replays(void)
{
    return atomic_exchange(&has_recorded_replay, false);
}

// Leaves the large argument area untouched.
static void start_launch(struct launch *launch)
{
    launch->kernel = NULL;
    launch->function = NULL;
    launch->parameters = (struct tp_parameter_source){0};
    launch->device_updatable = false;
    memset(&launch->record, 0, sizeof launch->record);
}

#define READ_DIMENSIONS(site, from)                                                                          \
    do {                                                                                                     \
        (site)->grid[0] = (from)->gridDimX;                                                                  \
        (site)->grid[1] = (from)->gridDimY;                                                                  \
        (site)->grid[2] = (from)->gridDimZ;                                                                  \
        (site)->block[0] = (from)->blockDimX;                                                                \
        (site)->block[1] = (from)->blockDimY;                                                                \
        (site)->block[2] = (from)->blockDimZ;                                                                \
        (site)->shared_bytes = (from)->sharedMemBytes;                                                       \
    } while (0)

static void read_configuration(struct launch *launch, const CUlaunchConfig *configuration)
{
    struct tp_site_fields *site = &launch->record.site;
    READ_DIMENSIONS(site, configuration);
    site->stream = (uintptr_t)configuration->hStream;
    // The driver may have refused the launch without reading them.
    if (launch->record.outcome == TP_OUTCOME_FAILED)
        return;
    for (unsigned i = 0; configuration->attrs && i < configuration->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &configuration->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(site->cluster, &attribute->value.clusterDim, sizeof site->cluster);
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
            launch->device_updatable = attribute->value.deviceUpdatableKernelNode.deviceUpdatable;
    }
}

static void read_call(struct launch *launch, CUpti_CallbackId id, const void *parameters)
{
    struct tp_site_fields *site = &launch->record.site;
    site->per_thread_stream = id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz ||
                              id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz ||
                              id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz ||
                              id == CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch || id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz) {
        const cuGraphLaunch_params *replay = parameters;
        site->api = TPAGENT__API__API_GRAPH_LAUNCH;
        site->function = (uintptr_t)replay->hGraph;
        site->stream = (uintptr_t)replay->hStream;
        return;
    }
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ||
        id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz) {
        const cuLaunchKernelEx_params *call = parameters;
        site->api = TPAGENT__API__API_LAUNCH_EX;
        launch->function = call->f;
        launch->parameters = (struct tp_parameter_source){call->kernelParams, call->extra};
        if (call->config)
            read_configuration(launch, call->config);
    } else {
        // A cooperative launch has the same parameters, less the last.
        const cuLaunchCooperativeKernel_params *call = parameters;
        bool plain =
            id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel || id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz;
        site->api = plain ? TPAGENT__API__API_LAUNCH : TPAGENT__API__API_LAUNCH_COOPERATIVE;
        site->stream = (uintptr_t)call->hStream;
        READ_DIMENSIONS(site, call);
        launch->function = call->f;
        launch->parameters.pointers = call->kernelParams;
        launch->parameters.extra = plain ? ((const cuLaunchKernel_params *)parameters)->extra : NULL;
    }
    site->function = (uintptr_t)launch->function;
}

static size_t write_arguments(struct tp_thread *thread, struct launch *launch, const tp_py_frame *frame)
{
    uint8_t *out = launch->record.arguments;
    if (launch->device_updatable)
        return tp_write_arguments_note("the GPU itself may change this graph node's arguments", out);
    if (launch->kernel->signature_size)
        return tp_write_triton_arguments(thread, launch->kernel, launch->parameters, frame, out);
    return tp_write_raw_arguments(launch->kernel, launch->parameters, out);
}

// Adds stacks, range and arguments, and finishes the record.
static void add_context(struct tp_thread *thread, struct launch *launch)
{
    struct tp_launch_record *record = &launch->record;
    record->site.thread = thread->id;
    record->site.kernel = launch->kernel ? launch->kernel->key : 0;
    // The parameters of a refused launch may be the reason for the refusal.
    bool has_arguments =
        tp_collects(TP_COLLECT_ARGS) && launch->kernel && record->outcome != TP_OUTCOME_FAILED;
    bool reads_frames = tp_collects(TP_COLLECT_PYTHON) || (has_arguments && launch->kernel->signature_size);
    const tp_py_frame *frame = reads_frames ? tp_python_frames_begin(thread) : NULL;
    if (tp_collects(TP_COLLECT_PYTHON))
        record->site.python_stack = tp_python_stack(frame, tp_triton_find_origin);
    if (has_arguments)
        record->arguments_size = (uint16_t)write_arguments(thread, launch, frame);
    tp_python_frames_end(thread);
    if (tp_collects(TP_COLLECT_NATIVE))
        record->site.native_stack = tp_native_stack(thread, record->site.kernel);
    if (thread->ranges.size)
        record->range = tp_current_range(thread);
    record->record.type = TP_RECORD_LAUNCH;
    record->record.size = (uint16_t)((sizeof *record + record->arguments_size + 7) & ~7U);
}

static void bind_node(const struct launch *launch, uint64_t node)
{
    if (!tp_send(TP_MESSAGE_NODE_BIND, node, &launch->record, launch->record.record.size))
        tp_add_relaxed(&tp_lost.node_changes, 1);
}

static void publish(struct tp_thread *thread, const struct tp_launch_record *record)
{
    // A run must never be joined to another launch than its own.
    bool is_repeated = record->correlation == thread->last_correlation;
    thread->last_correlation = record->correlation;
    if (is_repeated)
        tp_warn_once(
            "CUPTI gives several launches one id: they lose their stacks and arguments, and are counted");
    else if (tp_chunks_append(&thread->cursor, &record->record))
        return;
    else
        tp_warn_once(
            "the writer cannot keep up: some launches lose their stacks and arguments, and are counted");
    tp_add_relaxed(&tp_lost.contexts, 1);
    if (record->outcome == TP_OUTCOME_LAUNCHED)
        tp_add_relaxed(&tp_lost.runs_without_launch, record->runs);
}

static void skip(struct tp_thread *thread, struct tp_launch_record *record, enum tp_mode mode,
                 bool may_have_runs)
{
    if (mode == TP_MODE_COUNT || tp_settings.budget == 0)
        tp_add_relaxed(&tp_lost.skipped_runs, record->runs);
    record->record = (struct tp_record){sizeof *record, TP_RECORD_LAUNCH};
    record->outcome = TP_OUTCOME_UNWANTED;
    if (may_have_runs)
        publish(thread, record);
}

static void finish_launch(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    // A launch belongs to the period in which it began.
    enum tp_mode mode = tp_mode_of(thread->call.mode);
    bool may_have_runs =
        mode == TP_MODE_RECORD || mode == TP_MODE_EDGE || tp_mode_word() != thread->call.mode;
    uint64_t node = thread->call.node;
    CUresult result = tp_call_result(call);
    if (result != CUDA_SUCCESS)
        tp_note_device_fault(result);
    bool is_wanted = node || mode == TP_MODE_RECORD;
    if (!is_wanted && (result != CUDA_SUCCESS || (mode == TP_MODE_IGNORE && !may_have_runs)))
        return;

    struct launch launch;
    struct tp_launch_record *record = &launch.record;
    start_launch(&launch);
    record->outcome = result != CUDA_SUCCESS ? TP_OUTCOME_FAILED
                      : node                 ? TP_OUTCOME_CAPTURED
                                             : TP_OUTCOME_LAUNCHED;
    read_call(&launch, id, call->functionParams);
    tp_thread_check_caches(thread);
    if (result != CUDA_SUCCESS) {
        // The handle may be invalid, so the driver is not asked about it.
        launch.kernel = tp_hash_table_get(&thread->kernels, (uintptr_t)launch.function);
    } else if (launch.function) {
        launch.kernel = tp_kernel_of(thread, launch.function, call->symbolName);
        record->runs = record->runs_known = 1;
    } else {
        record->runs_known = tp_graph_runs(record->site.function, &record->runs);
    }
    if (launch.kernel && !launch.kernel->kept)
        return;
    record->correlation = call->correlationId;
    record->time_ns = thread->call.time_ns;
    if (!is_wanted) {
        skip(thread, record, mode, may_have_runs);
        return;
    }

    record->window = tp_window_now();
    if (!launch.function && !tp_load_relaxed(&has_recorded_replay))
        tp_store_relaxed(&has_recorded_replay, true);
    add_context(thread, &launch);
    if (record->outcome == TP_OUTCOME_CAPTURED && launch.function) {
        tp_graph_add_kernel_node(node, launch.device_updatable);
        bind_node(&launch, node);
    }
    publish(thread, record);
}

void tp_on_launch_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (call->callbackSite == CUPTI_API_ENTER) {
        // In this order, the control thread either sees the launch, or the launch sees that recording has
        // ended.
        atomic_store(&thread->unpublished_launch, call->correlationId);
        thread->call = (struct tp_driver_call){atomic_load(&tp_current_mode), tp_now(), TP_CALL_LAUNCH, 0};
        return;
    }
    if (thread->call.kind == TP_CALL_LAUNCH)
        finish_launch(thread, id, call);
    else
        tp_add_relaxed(&tp_lost.contexts, 1);
    thread->call.kind = TP_CALL_NONE;
    tp_store_release(&thread->unpublished_launch, 0);
    if (thread->exiting)
        tp_exit_after_late_launch(thread);
}

const struct tp_known_kernel *tp_record_node_parameters(struct tp_thread *thread, uint64_t node,
                                                        CUfunction function,
                                                        const CUDA_KERNEL_NODE_PARAMS_v1 *parameters,
                                                        bool device_updatable)
{
    struct launch launch;
    start_launch(&launch);
    tp_thread_check_caches(thread);
    launch.kernel = tp_kernel_of(thread, function, NULL);
    launch.parameters = (struct tp_parameter_source){parameters->kernelParams, parameters->extra};
    launch.device_updatable = device_updatable;
    launch.record.time_ns = tp_now();
    launch.record.site.api = TPAGENT__API__API_GRAPH_NODE;
    launch.record.site.function = (uintptr_t)function;
    READ_DIMENSIONS(&launch.record.site, parameters);
    add_context(thread, &launch);
    bind_node(&launch, node);
    return launch.kernel;
}
