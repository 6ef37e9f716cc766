// Graphs. The callbacks, their order and the ids are those of CUPTI 13.0 with driver 580.
#include "tests/fake/cuda/driver.h"

#include <stdlib.h>

struct CUgraphNode_st {
    CUgraphNode next;
    // The graph's id in the upper half, and a number within the graph in the lower.
    uint64_t id;
    // In an executable graph: the node of the instantiated graph that it stands for or lies within.
    uint64_t origin;
    struct operation operation;
    CUgraph child;
    bool disabled;
    // Of a loop. It is neither cloned nor freed.
    CUgraph body;
    unsigned turns;
};

struct CUgraph_st {
    CUgraphNode first, last;
    uint32_t id, nodes_made;
};

struct CUgraphExec_st {
    CUgraph graph;
};

static struct pool node_pool = {.size = sizeof(struct CUgraphNode_st)};
static struct pool graph_pool = {.size = sizeof(struct CUgraph_st)};
static struct pool executable_pool = {.size = sizeof(struct CUgraphExec_st)};

// nodeType is never filled in.
#define ANNOUNCE(what, ...)                                                                                  \
    announce(CUPTI_CBID_RESOURCE_##what, context_current(), &(CUpti_GraphData){__VA_ARGS__})

uint64_t fake_node_id(CUgraphNode node)
{
    return node->id;
}

static CUgraph graph_new(void)
{
    static _Atomic uint32_t last_id;
    CUgraph graph = pool_take(&graph_pool);
    graph->id = ++last_id;
    ANNOUNCE(GRAPH_CREATED, .graph = graph);
    return graph;
}

static CUgraphNode append(CUgraph graph, const struct operation *operation)
{
    CUgraphNode node = pool_take(&node_pool);
    node->id = (uint64_t)graph->id << 32 | graph->nodes_made++;
    node->operation = *operation;
    *(graph->last ? &graph->last->next : &graph->first) = node;
    graph->last = node;
    return node;
}

CUgraphNode graph_add(CUgraph graph, const struct operation *operation)
{
    CUgraphNode node = append(graph, operation);
    ANNOUNCE(GRAPHNODE_CREATED, .graph = graph, .node = node);
    return node;
}

static CUgraph graph_clone(CUgraph original)
{
    CUgraph graph = graph_new();
    for (CUgraphNode from = original->first; from; from = from->next) {
        CUgraph child = from->child ? graph_clone(from->child) : NULL;
        CUgraphNode node = graph_add(graph, &from->operation);
        node->child = child;
        node->body = from->body;
        node->turns = from->turns;
        node->origin = from->id;
        ANNOUNCE(GRAPHNODE_CLONED, .graph = graph, .originalGraph = original, .node = node,
                 .originalNode = from);
    }
    return graph;
}

static void graph_free(CUgraph graph, bool announced)
{
    if (announced)
        ANNOUNCE(GRAPH_DESTROY_STARTING, .graph = graph);
    for (CUgraphNode node = graph->first, next; node; node = next) {
        next = node->next;
        if (announced)
            ANNOUNCE(GRAPHNODE_DESTROY_STARTING, .graph = graph, .node = node);
        if (node->child)
            graph_free(node->child, announced);
        pool_give(&node_pool, node);
    }
    pool_give(&graph_pool, graph);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(cuStreamBeginCapture_v2, stream, mode);
    if (!stream || stream->capture)
        return call_exit(&call, CUDA_ERROR_INVALID_VALUE);
    stream->capture = graph_new();
    fake_add(FAKE_capturing, 1);
    return call_exit(&call, CUDA_SUCCESS);
}

CUresult fake_begin_recapture(CUstream stream, CUgraph graph)
{
    struct call call;
    call_enter(&call, 846, "cuStreamBeginRecaptureToGraph", &stream, NULL);
    stream->capture = graph;
    fake_add(FAKE_capturing, 1);
    stream->recaptured = graph->first;
    return call_exit(&call, CUDA_SUCCESS);
}

CUgraphNode graph_overwrite(CUgraphNode node, const struct operation *operation)
{
    node->operation = *operation;
    return node->next;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER(cuStreamEndCapture, stream, graph);
    if (!stream || !stream->capture)
        return call_exit(&call, CUDA_ERROR_INVALID_VALUE);
    *graph = stream->capture;
    stream->capture = NULL;
    fake_add(FAKE_capturing, -1);
    return call_exit(&call, CUDA_SUCCESS);
}

CUresult cuGraphCreate(CUgraph *graph, unsigned int flags)
{
    ENTER(cuGraphCreate, graph, flags);
    *graph = graph_new();
    return call_exit(&call, CUDA_SUCCESS);
}

CUresult cuGraphClone(CUgraph *clone, CUgraph original)
{
    ENTER(cuGraphClone, clone, original);
    *clone = graph_clone(original);
    ANNOUNCE(GRAPH_CLONED, .graph = *clone, .originalGraph = original);
    return call_exit(&call, CUDA_SUCCESS);
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER(cuGraphDestroy, graph);
    graph_free(graph, true);
    return call_exit(&call, CUDA_SUCCESS);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    size_t found = 0;
    for (CUgraphNode node = graph->first; node && (!nodes || found < *count); node = node->next, found++)
        if (nodes)
            nodes[found] = node;
    *count = found;
    return CUDA_SUCCESS;
}

// Leaves the operation as it is after an error. Versions 2 and 3 of the parameters have the same fields.
#define READ_KERNEL(operation, p)                                                                            \
    kernel_operation(operation,                                                                              \
                     &(CUlaunchConfig){(p)->gridDimX, (p)->gridDimY, (p)->gridDimZ, (p)->blockDimX,          \
                                       (p)->blockDimY, (p)->blockDimZ, (p)->sharedMemBytes},                 \
                     (p)->func ? (p)->func : (CUfunction)(p)->kern, (p)->kernelParams, (p)->extra)

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    ENTER(cuGraphAddKernelNode_v2, node, graph, after, count, kernel);
    struct operation operation;
    CUresult result = READ_KERNEL(&operation, kernel);
    if (!result)
        *node = graph_add(graph, &operation);
    return call_exit(&call, result);
}

// The handle is its default value, which a loop takes for its number of turns.
CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                        unsigned int value, unsigned int flags)
{
    ENTER(cuGraphConditionalHandleCreate, handle, graph, context, value, flags);
    *handle = value;
    return call_exit(&call, CUDA_SUCCESS);
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *any)
{
    ENTER(cuGraphAddNode_v2, node, graph, after, edges, count, any);
    if (any->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        *node = graph_add(graph, &(struct operation){0});
        (*node)->body = graph_new();
        (*node)->turns = (unsigned)any->conditional.handle;
        any->conditional.phGraph_out = &(*node)->body;
        return call_exit(&call, CUDA_SUCCESS);
    }
    struct operation operation;
    CUresult result = READ_KERNEL(&operation, &any->kernel);
    if (!result)
        *node = graph_add(graph, &operation);
    return call_exit(&call, result);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                  CUgraph child)
{
    ENTER(cuGraphAddChildGraphNode, node, graph, after, count, child);
    CUgraph clone = graph_clone(child);
    *node = graph_add(graph, &(struct operation){0});
    (*node)->child = clone;
    return call_exit(&call, CUDA_SUCCESS);
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    ENTER(cuGraphKernelNodeSetParams_v2, node, kernel);
    return call_exit(&call, READ_KERNEL(&node->operation, kernel));
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *any)
{
    ENTER(cuGraphNodeSetParams, node, any);
    return call_exit(&call, READ_KERNEL(&node->operation, &any->kernel));
}

// A child's work moves into the executable graph, under ids that no callback announces.
static void inline_child(CUgraph into, CUgraph child, uint64_t origin)
{
    for (CUgraphNode node = child->first; node; node = node->next) {
        if (node->child)
            inline_child(into, node->child, origin);
        else
            append(into, &node->operation)->origin = origin;
    }
}

static void inline_children(CUgraph graph)
{
    for (CUgraphNode node = graph->first; node; node = node->next)
        if (node->child)
            inline_child(graph, node->child, node->origin);
    graph->last = NULL;
    for (CUgraphNode *link = &graph->first, node; (node = *link);) {
        if (node->child) {
            ANNOUNCE(GRAPHNODE_DESTROY_STARTING, .graph = graph, .node = node);
            *link = node->next;
            graph_free(node->child, false);
            pool_give(&node_pool, node);
        } else {
            graph->last = node;
            link = &node->next;
        }
    }
}

static CUresult instantiate(struct call *call, CUgraphExec *made, CUgraph graph)
{
    CUgraphExec executable = pool_take(&executable_pool);
    executable->graph = graph_clone(graph);
    graph_free(graph_new(), false);
    ANNOUNCE(GRAPHEXEC_CREATE_STARTING, .graph = graph, .graphExec = executable);
    inline_children(executable->graph);
    ANNOUNCE(GRAPHEXEC_CREATED, .graph = graph, .graphExec = executable);
    *made = executable;
    return call_exit(call, CUDA_SUCCESS);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    ENTER(cuGraphInstantiateWithFlags, executable, graph, flags);
    return instantiate(&call, executable, graph);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *options)
{
    ENTER(cuGraphInstantiateWithParams, executable, graph, options);
    return instantiate(&call, executable, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    ENTER(cuGraphExecDestroy, executable);
    ANNOUNCE(GRAPHEXEC_DESTROY_STARTING, .graphExec = executable);
    graph_free(executable->graph, true);
    pool_give(&executable_pool, executable);
    return call_exit(&call, CUDA_SUCCESS);
}

static CUgraphNode counterpart(CUgraphExec executable, CUgraphNode original)
{
    for (CUgraphNode node = executable->graph->first; node; node = node->next)
        if (node->origin == original->id)
            return node;
    fake_misuse("the node is not from the graph that was instantiated");
}

static CUresult node_was_set(struct call *call, CUgraphExec executable, CUgraphNode node, CUresult result)
{
    if (!result)
        ANNOUNCE(GRAPH_NODE_SET_PARAMS, .graph = executable->graph, .node = node, .graphExec = executable);
    return call_exit(call, result);
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode original,
                                           const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    ENTER(cuGraphExecKernelNodeSetParams_v2, executable, original, kernel);
    CUgraphNode node = counterpart(executable, original);
    return node_was_set(&call, executable, node, READ_KERNEL(&node->operation, kernel));
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode original, CUgraphNodeParams *any)
{
    ENTER(cuGraphExecNodeSetParams, executable, original, any);
    CUgraphNode node = counterpart(executable, original);
    return node_was_set(&call, executable, node, READ_KERNEL(&node->operation, &any->kernel));
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode original, unsigned int enabled)
{
    ENTER(cuGraphNodeSetEnabled, executable, original, enabled);
    counterpart(executable, original)->disabled = !enabled;
    return call_exit(&call, CUDA_SUCCESS);
}

// Pairs the graph's work with the nodes from *at on, in the order that instantiation gave them.
static bool pair_nodes(CUgraphNode *at, CUgraph graph, bool children_last, bool apply)
{
    for (CUgraphNode from = graph->first; from; from = from->next) {
        if (from->child) {
            if (!children_last && !pair_nodes(at, from->child, false, apply))
                return false;
            continue;
        }
        if (!*at || (*at)->operation.work.kind != from->operation.work.kind)
            return false;
        if (apply)
            (*at)->operation = from->operation;
        *at = (*at)->next;
    }
    for (CUgraphNode from = graph->first; from && children_last; from = from->next)
        if (from->child && !pair_nodes(at, from->child, false, apply))
            return false;
    return true;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info)
{
    ENTER(cuGraphExecUpdate_v2, executable, graph, info);
    CUgraphNode tried = executable->graph->first;
    CUgraphNode updated = tried;
    bool same_shape = pair_nodes(&tried, graph, true, false) && !tried;
    *info = (CUgraphExecUpdateResultInfo){same_shape ? CU_GRAPH_EXEC_UPDATE_SUCCESS
                                                     : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    if (same_shape)
        pair_nodes(&updated, graph, true, true);
    return call_exit(&call, same_shape ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode original, CUgraph child)
{
    ENTER(cuGraphExecChildGraphNodeSetParams, executable, original, child);
    CUgraphNode first = counterpart(executable, original);
    return call_exit(&call, pair_nodes(&first, child, false, true) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

// A body's runs have no correlation id, and node ids that no callback announces.
static void run_loop(CUgraphNode loop, uint32_t graph, CUstream stream)
{
    for (unsigned turn = 0; turn < loop->turns; turn++) {
        for (CUgraphNode node = loop->body->first; node; node = node->next) {
            struct operation operation = node->operation;
            operation.work.graph = graph;
            operation.work.node = ~node->id;
            stream_submit(stream, &operation, 0);
        }
    }
}

static CUresult replay(struct call *call, CUgraphExec executable, CUstream stream, bool per_thread)
{
    CUresult result = executable ? context_status() : CUDA_ERROR_INVALID_VALUE;
    if (result)
        return call_exit(call, result);
    stream = stream_resolve(stream, per_thread);
    bool follows = false;
    for (CUgraphNode node = executable->graph->first; node; node = node->next) {
        struct operation operation = node->operation;
        operation.work.graph = executable->graph->id;
        operation.work.node = node->id;
        operation.work.follows = follows;
        if (node->body)
            run_loop(node, executable->graph->id, stream);
        else if (!node->disabled)
            stream_submit(stream, &operation, call->data.correlationId);
        follows |= !node->disabled;
    }
    return call_exit(call, CUDA_SUCCESS);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER(cuGraphLaunch, executable, stream);
    return replay(&call, executable, stream, false);
}

CUresult cuGraphLaunch_ptsz(CUgraphExec executable, CUstream stream)
{
    ENTER(cuGraphLaunch_ptsz, executable, stream);
    return replay(&call, executable, stream, true);
}
