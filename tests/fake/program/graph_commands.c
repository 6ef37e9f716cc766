// Commands for graphs.
#include "tests/fake/program/script.h"

enum {
    MAX_INDEXED_NODES = 256,
};

static void *handle(const struct statement *statement, size_t index)
{
    use_gpu();
    void *found = named(word(statement, index));
    if (!found)
        fail("unknown name", word(statement, index));
    return found;
}

// The graph at this word, and the number of its node at the next.
static CUgraphNode node_at(const struct statement *statement, size_t index)
{
    CUgraphNode nodes[MAX_INDEXED_NODES];
    size_t count = MAX_INDEXED_NODES;
    check(cuGraphGetNodes(handle(statement, index), nodes, &count));
    uint64_t position = number(word(statement, index + 1));
    if (position >= count)
        fail("no such node", word(statement, index + 1));
    return nodes[position];
}

struct node_params {
    struct launch launch;
    bool generic;
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUgraphNodeParams any;
};

static void read_node_params(struct node_params *params, const struct statement *statement, size_t index)
{
    struct launch *launch = &params->launch;
    read_launch(launch, statement, word(statement, index));
    bool as_kernel = option_is(statement, "field", "kern");
#define FIELDS                                                                                               \
    as_kernel ? NULL : launch->function, launch->config.gridDimX, launch->config.gridDimY,                   \
        launch->config.gridDimZ, launch->config.blockDimX, launch->config.blockDimY,                         \
        launch->config.blockDimZ, launch->config.sharedMemBytes, launch->parameters, NULL,                   \
        as_kernel ? (CUkernel)launch->function : NULL
    params->kernel = (CUDA_KERNEL_NODE_PARAMS){FIELDS};
    params->any = (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_KERNEL, .kernel = {FIELDS}};
#undef FIELDS
    params->generic = option_is(statement, "api", "generic");
}

static void run_capture(const struct statement *statement)
{
    CUstream stream = read_stream(statement);
    CUgraph graph = NULL;
    check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    run_body(statement);
    check(cuStreamEndCapture(stream, &graph));
    give_name(word(statement, 1), graph);
}

static void run_recapture(const struct statement *statement)
{
    CUstream stream = read_stream(statement);
    CUgraph graph = handle(statement, 1);
    check(fake_begin_recapture(stream, graph));
    run_body(statement);
    check(cuStreamEndCapture(stream, &graph));
}

static void run_graph(const struct statement *statement)
{
    use_gpu();
    CUgraph graph = NULL;
    check(cuGraphCreate(&graph, 0));
    give_name(word(statement, 1), graph);
}

static void run_add(const struct statement *statement)
{
    struct node_params params;
    read_node_params(&params, statement, 2);
    CUgraphNode node;
    if (params.generic)
        check(cuGraphAddNode_v2(&node, handle(statement, 1), NULL, NULL, 0, &params.any));
    else
        check(cuGraphAddKernelNode(&node, handle(statement, 1), NULL, 0, &params.kernel));
}

static void run_add_loop(const struct statement *statement)
{
    CUgraph graph = handle(statement, 1);
    CUgraphNode node, first;
    size_t dependencies = 1;
    CUgraphNodeParams loop = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    check(cuGraphGetNodes(graph, &first, &dependencies));
    check(cuGraphConditionalHandleCreate(&loop.conditional.handle, graph, NULL,
                                         (unsigned)number(word(statement, 3)), 0));
    check(cuGraphAddNode_v2(&node, graph, &first, NULL, dependencies, &loop));
    give_name(word(statement, 2), loop.conditional.phGraph_out[0]);
}

static void run_add_child(const struct statement *statement)
{
    CUgraphNode node;
    check(cuGraphAddChildGraphNode(&node, handle(statement, 1), NULL, 0, handle(statement, 2)));
}

static void run_clone(const struct statement *statement)
{
    CUgraph graph = NULL;
    check(cuGraphClone(&graph, handle(statement, 2)));
    give_name(word(statement, 1), graph);
}

static void run_instantiate(const struct statement *statement)
{
    CUgraphExec executable = NULL;
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {0};
    if (option_is(statement, "api", "params"))
        check(cuGraphInstantiateWithParams(&executable, handle(statement, 2), &params));
    else
        check(cuGraphInstantiateWithFlags(&executable, handle(statement, 2), 0));
    give_name(word(statement, 1), executable);
}

static void run_replay(const struct statement *statement)
{
    CUstream stream = read_stream(statement);
    CUgraphExec executable = handle(statement, 1);
    bool per_thread = option_number(statement, "ptsz", 0);
    for (uint64_t left = option_number(statement, "count", 1); left > 0; left--)
        check((per_thread ? cuGraphLaunch_ptsz : cuGraphLaunch)(executable, stream));
}

static void run_set_node(const struct statement *statement)
{
    struct node_params params;
    read_node_params(&params, statement, 3);
    CUgraphNode node = node_at(statement, 1);
    check(params.generic ? cuGraphNodeSetParams(node, &params.any)
                         : cuGraphKernelNodeSetParams(node, &params.kernel));
}

static void run_set_exec_node(const struct statement *statement)
{
    struct node_params params;
    read_node_params(&params, statement, 4);
    CUgraphExec executable = handle(statement, 1);
    CUgraphNode node = node_at(statement, 2);
    check(params.generic ? cuGraphExecNodeSetParams(executable, node, &params.any)
                         : cuGraphExecKernelNodeSetParams(executable, node, &params.kernel));
}

static void run_set_exec_child(const struct statement *statement)
{
    check(cuGraphExecChildGraphNodeSetParams(handle(statement, 1), node_at(statement, 2),
                                             handle(statement, 4)));
}

static void run_enable_node(const struct statement *statement)
{
    check(
        cuGraphNodeSetEnabled(handle(statement, 1), node_at(statement, 2), number(word(statement, 4)) != 0));
}

static void run_update(const struct statement *statement)
{
    CUgraphExecUpdateResultInfo info;
    check(cuGraphExecUpdate(handle(statement, 1), handle(statement, 2), &info));
}

static void run_destroy_graph(const struct statement *statement)
{
    check(cuGraphDestroy(handle(statement, 1)));
}

static void run_destroy_exec(const struct statement *statement)
{
    check(cuGraphExecDestroy(handle(statement, 1)));
}

const struct command graph_commands[] = {
    {"capture", run_capture, true},
    {"recapture", run_recapture, true},
    {"graph", run_graph},
    {"add-loop", run_add_loop},
    {"add", run_add},
    {"add-child", run_add_child},
    {"clone", run_clone},
    {"instantiate", run_instantiate},
    {"replay", run_replay},
    {"set-node", run_set_node},
    {"set-exec-node", run_set_exec_node},
    {"set-exec-child", run_set_exec_child},
    {"enable-node", run_enable_node},
    {"update", run_update},
    {"destroy-graph", run_destroy_graph},
    {"destroy-exec", run_destroy_exec},
    {0},
};
