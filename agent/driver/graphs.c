#include "agent/driver/graphs.h"

#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/driver/launches.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_NODES = 1 << 18,
};

// What the table of template nodes points at.
static char plain_node;
static char device_updatable_node;

// Instantiating clones each node. The program goes on naming the original, and CUPTI's records name the
// clone.
struct clone {
    uint64_t original;
    uint64_t node;
    bool device_updatable;
    bool disabled;
};

struct executable {
    uint32_t runs;
    bool runs_known;
    size_t count;
    // Sorted by original.
    struct clone clones[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tp_hash_table template_nodes;
static struct tp_hash_table executables;
static size_t clone_count;
// Set once the number of kernels in a new graph can no longer be told from the nodes that we know.
static atomic_bool counts_unreliable;

static void send_node_change(enum tp_message_kind kind, uint64_t node, uint64_t value)
{
    if (!tp_send(kind, node, &value, sizeof value))
        tp_add_relaxed(&tp_lost.node_changes, 1);
}

static uint64_t node_id(CUgraphNode node)
{
    uint64_t id = 0;
    if (node && tp_cupti.cuptiGetGraphNodeId(node, &id) != CUPTI_SUCCESS) {
        tp_store_relaxed(&counts_unreliable, true);
        tp_add_relaxed(&tp_lost.node_changes, 1);
        return 0;
    }
    return id;
}

static void lose_track(void)
{
    tp_store_relaxed(&counts_unreliable, true);
    tp_add_relaxed(&tp_lost.contexts, 1);
    tp_warn_once("too many graph nodes: some replayed kernels lack the stack and arguments of their capture");
}

void tp_graph_add_kernel_node(uint64_t node, bool device_updatable)
{
    pthread_mutex_lock(&lock);
    if (template_nodes.count >= MAX_NODES ||
        !tp_hash_table_put(&template_nodes, node, device_updatable ? &device_updatable_node : &plain_node))
        lose_track();
    pthread_mutex_unlock(&lock);
}

static const char *template_node(uint64_t node)
{
    pthread_mutex_lock(&lock);
    const char *kind = tp_hash_table_get(&template_nodes, node);
    pthread_mutex_unlock(&lock);
    return kind;
}

static bool remove_template_node(uint64_t node)
{
    pthread_mutex_lock(&lock);
    bool known = tp_hash_table_remove(&template_nodes, node);
    pthread_mutex_unlock(&lock);
    if (known)
        send_node_change(TP_MESSAGE_NODE_DESTROY, node, tp_now());
    return known;
}

static void clone_node(struct tp_thread *thread, uint64_t node, uint64_t original)
{
    const char *kind = template_node(original);
    if (!kind || !node)
        return;
    struct clone clone = {original, node, kind == &device_updatable_node, false};
    if (thread->call.kind == TP_CALL_INSTANTIATE)
        tp_bytes_append(&thread->collected, &clone, sizeof clone);
    else
        tp_graph_add_kernel_node(node, clone.device_updatable);
    send_node_change(TP_MESSAGE_NODE_CLONE, node, original);
}

// The launch was captured even if CUPTI does not name its node, and must not be awaited as a run.
static uint64_t captured_node_id(CUgraphNode node)
{
    uint64_t id = node_id(node);
    return id ? id : UINT64_MAX;
}

void tp_on_node_resource(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    const CUpti_GraphData *graph = resource->resourceDescriptor;
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
        clone_node(thread, node_id(graph->node), node_id(graph->originalNode));
    else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING)
        remove_template_node(node_id(graph->node));
    else if (thread->call.kind == TP_CALL_LAUNCH)
        thread->call.node = captured_node_id(graph->node);
}

static void send_to_all_nodes(enum tp_message_kind kind, const struct clone *clones, size_t count)
{
    uint64_t now = tp_now();
    for (size_t i = 0; i < count; i++)
        send_node_change(kind, clones[i].node, now);
}

static void destroy_executable(CUgraphExec handle)
{
    struct executable *executable = tp_hash_table_remove(&executables, (uintptr_t)handle);
    if (executable) {
        send_to_all_nodes(TP_MESSAGE_NODE_DESTROY, executable->clones, executable->count);
        clone_count -= executable->count + 1;
    }
    free(executable);
}

static int by_original(const void *left, const void *right)
{
    uint64_t a = ((const struct clone *)left)->original;
    uint64_t b = ((const struct clone *)right)->original;
    return (a > b) - (a < b);
}

static bool add_executable(CUgraphExec handle, const struct tp_bytes *clones)
{
    size_t count = clones->size / sizeof(struct clone);
    struct executable *executable = clones->failed ? NULL : malloc(sizeof *executable + clones->size);
    if (executable) {
        *executable = (struct executable){(uint32_t)count, !tp_load_relaxed(&counts_unreliable), count};
        if (count)
            memcpy(executable->clones, clones->data, clones->size);
        qsort(executable->clones, count, sizeof(struct clone), by_original);
    }
    pthread_mutex_lock(&lock);
    destroy_executable(handle);
    bool added = executable && clone_count + count < MAX_NODES &&
                 tp_hash_table_put(&executables, (uintptr_t)handle, executable);
    clone_count += added ? count + 1 : 0;
    pthread_mutex_unlock(&lock);
    if (!added) {
        free(executable);
        lose_track();
    }
    // An updated graph that we do not follow would show stale arguments.
    if (clones->failed)
        tp_add_relaxed(&tp_lost.node_changes, 1);
    return added;
}

void tp_on_instantiate_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)id;
    struct tp_bytes *clones = &thread->collected;
    if (call->callbackSite == CUPTI_API_ENTER) {
        thread->call = (struct tp_driver_call){.kind = TP_CALL_INSTANTIATE, .time_ns = tp_now()};
        tp_bytes_clear(clones);
        return;
    }
    // Every cuGraphInstantiate* call starts with this parameter.
    const cuGraphInstantiateWithFlags_params *parameters = call->functionParams;
    if (!tp_call_succeeded(call) || !add_executable(*parameters->phGraphExec, clones))
        send_to_all_nodes(TP_MESSAGE_NODE_DESTROY, (const struct clone *)clones->data,
                          clones->size / sizeof(struct clone));
    tp_bytes_free(clones);
    thread->call.kind = TP_CALL_NONE;
}

bool tp_graph_runs(uint64_t handle, uint32_t *runs)
{
    pthread_mutex_lock(&lock);
    const struct executable *executable = tp_hash_table_get(&executables, handle);
    bool known = executable && executable->runs_known;
    *runs = known ? executable->runs : 0;
    pthread_mutex_unlock(&lock);
    return known;
}

static struct clone *find_clone(struct executable *executable, uint64_t original)
{
    return executable ? bsearch(&(struct clone){.original = original}, executable->clones, executable->count,
                                sizeof(struct clone), by_original)
                      : NULL;
}

// The driver does not say which node took which new parameters.
static void forget_executable(CUgraphExec handle)
{
    pthread_mutex_lock(&lock);
    struct executable *executable = tp_hash_table_get(&executables, (uintptr_t)handle);
    if (executable) {
        send_to_all_nodes(TP_MESSAGE_NODE_FORGET, executable->clones, executable->count);
        // With a filter, a changed function can change what is counted.
        executable->runs_known &= !tp_settings.kernel_globs.count;
    }
    pthread_mutex_unlock(&lock);
}

static void set_node_enabled(const cuGraphNodeSetEnabled_params *call)
{
    uint64_t original = node_id(call->hNode);
    pthread_mutex_lock(&lock);
    struct executable *executable = tp_hash_table_get(&executables, (uintptr_t)call->hGraphExec);
    struct clone *clone = find_clone(executable, original);
    if (clone && clone->disabled == (call->isEnabled != 0)) {
        clone->disabled = !call->isEnabled;
        executable->runs += call->isEnabled ? 1 : (uint32_t)-1;
    }
    pthread_mutex_unlock(&lock);
}

// Later versions of the parameters extend the first, and name a CUkernel where they leave the function out.
static CUfunction function_of(const CUDA_KERNEL_NODE_PARAMS_v1 *parameters)
{
    return parameters->func ? parameters->func
                            : (CUfunction)((const CUDA_KERNEL_NODE_PARAMS_v2 *)parameters)->kern;
}

static void set_template_node(struct tp_thread *thread, CUgraphNode handle, const void *parameters)
{
    uint64_t node = parameters ? node_id(handle) : 0;
    if (!node)
        return;
    bool device_updatable = template_node(node) == &device_updatable_node;
    const struct tp_known_kernel *kernel =
        tp_record_node_parameters(thread, node, function_of(parameters), parameters, device_updatable);
    tp_graph_add_kernel_node(node, device_updatable);
    if (kernel && !kernel->kept)
        remove_template_node(node);
}

static void set_executable_node(struct tp_thread *thread, CUgraphExec handle, CUgraphNode node,
                                const void *parameters)
{
    if (!parameters)
        return;
    uint64_t original = node_id(node);
    pthread_mutex_lock(&lock);
    struct executable *executable = tp_hash_table_get(&executables, (uintptr_t)handle);
    const struct clone *found = find_clone(executable, original);
    struct clone clone = found ? *found : (struct clone){0};
    if (executable)
        executable->runs_known &= !tp_settings.kernel_globs.count;
    pthread_mutex_unlock(&lock);
    if (clone.node)
        tp_record_node_parameters(thread, clone.node, function_of(parameters), parameters,
                                  clone.device_updatable);
    else
        forget_executable(handle);
}

static const void *kernel_parameters(const CUgraphNodeParams *parameters)
{
    return parameters->type == CU_GRAPH_NODE_TYPE_KERNEL ? &parameters->kernel : NULL;
}

static void set_node_attribute(const cuGraphKernelNodeSetAttribute_params *call)
{
    uint64_t node = node_id(call->hNode);
    if (call->attr == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE && template_node(node) &&
        call->value->deviceUpdatableKernelNode.deviceUpdatable) {
        tp_graph_add_kernel_node(node, true);
        send_node_change(TP_MESSAGE_NODE_FORGET, node, tp_now());
    }
}

void tp_on_graph_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    const void *parameters = call->functionParams;
    // Before the call: once it returns, another thread may be given the same handle.
    if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy && call->callbackSite == CUPTI_API_ENTER) {
        pthread_mutex_lock(&lock);
        destroy_executable(((const cuGraphExecDestroy_params *)parameters)->hGraphExec);
        pthread_mutex_unlock(&lock);
    }
    if (!tp_call_succeeded(call))
        return;
    const cuGraphAddKernelNode_params *add_kernel = parameters;
    const cuGraphAddNode_params *add = parameters;
    const cuGraphAddNode_v2_params *add_v2 = parameters;
    const cuGraphKernelNodeSetParams_params *set_kernel = parameters;
    const cuGraphNodeSetParams_params *set = parameters;
    const cuGraphExecKernelNodeSetParams_params *update_kernel = parameters;
    const cuGraphExecNodeSetParams_params *update = parameters;
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuGraphAddKernelNode:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphAddKernelNode_v2:
        set_template_node(thread, *add_kernel->phGraphNode, add_kernel->nodeParams);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode:
        set_template_node(thread, *add->phGraphNode, kernel_parameters(add->nodeParams));
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode_v2:
        set_template_node(thread, *add_v2->phGraphNode, kernel_parameters(add_v2->nodeParams));
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphKernelNodeSetParams:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphKernelNodeSetParams_v2:
        set_template_node(thread, set_kernel->hNode, set_kernel->nodeParams);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetParams:
        set_template_node(thread, set->hNode, kernel_parameters(set->nodeParams));
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams_v2:
        set_executable_node(thread, update_kernel->hGraphExec, update_kernel->hNode,
                            update_kernel->nodeParams);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams:
        if (update->nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH)
            forget_executable(update->hGraphExec);
        set_executable_node(thread, update->hGraphExec, update->hNode, kernel_parameters(update->nodeParams));
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecChildGraphNodeSetParams:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2:
        forget_executable(((const cuGraphExecUpdate_v2_params *)parameters)->hGraphExec);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled:
        set_node_enabled(parameters);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphKernelNodeSetAttribute:
        set_node_attribute(parameters);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphConditionalHandleCreate:
        // The GPU decides how often a conditional body runs.
        tp_store_relaxed(&counts_unreliable, true);
        break;
    default:
        break;
    }
}
