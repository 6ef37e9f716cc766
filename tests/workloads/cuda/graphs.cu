// A graph's life. The kernels log the tags that they really ran with, and each replay prints them after the
// name of the NVTX range around it.
#include "tests/workloads/cuda/scenario.h"

#include <nvtx3/nvToolsExt.h>

struct TagLog {
    int count;
    int tags[16];
};

static __device__ TagLog tag_log;

static __device__ void log_tag(int tag)
{
    if (blockIdx.x == 0)
        tag_log.tags[tag_log.count++] = tag;
}

extern "C" __global__ void head(int tag)
{
    log_tag(tag);
}

extern "C" __global__ void tail(int tag)
{
    log_tag(tag);
}

static cudaStream_t stream;
static char *memory;

static cudaGraph_t capture_graph(int head_tag, int tail_tag)
{
    cudaGraph_t graph;
    nvtxRangePushA("capture");
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    head<<<1, 1, 0, stream>>>(head_tag);
    CHECK(cudaMemsetAsync(memory, 0, 64, stream));
    CHECK(cudaMemcpyAsync(memory + 64, memory, 64, cudaMemcpyDeviceToDevice, stream));
    tail<<<1, 1, 0, stream>>>(tail_tag);
    CHECK(cudaStreamEndCapture(stream, &graph));
    nvtxRangePop();
    return graph;
}

static void replay_graph(const char *name, cudaGraphExec_t executable, bool per_thread = false)
{
    TagLog log = {};
    CHECK(cudaMemcpyToSymbol(tag_log, &log, sizeof log));
    CHECK(cudaDeviceSynchronize());
    nvtxRangePushA(name);
    if (per_thread)
        CHECK(PER_THREAD(cuGraphLaunch)(executable, nullptr));
    else
        CHECK(cudaGraphLaunch(executable, stream));
    nvtxRangePop();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyFromSymbol(&log, tag_log, sizeof log));
    printf("%s", name);
    for (int i = 0; i < log.count; i++)
        printf(" %d", log.tags[i]);
    puts("");
}

static cudaGraphNode_t find_node(cudaGraph_t graph, void (*kernel)(int))
{
    cudaGraphNode_t nodes[4];
    size_t count = 4;
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        cudaGraphNodeType type;
        cudaKernelNodeParams found;
        CHECK(cudaGraphNodeGetType(nodes[i], &type));
        if (type != cudaGraphNodeTypeKernel)
            continue;
        CHECK(cudaGraphKernelNodeGetParams(nodes[i], &found));
        if (found.func == (void *)kernel)
            return nodes[i];
    }
    return nullptr;
}

static void change_captured_graph(cudaGraph_t graph, cudaGraph_t successor)
{
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    replay_graph("captured", executable);
    replay_graph("again", executable);

    int tag = 3;
    void *parameters[] = {&tag};
    cudaKernelNodeParams node = {(void *)head, dim3(2), dim3(1), 0, parameters, nullptr};
    CHECK(cudaGraphExecKernelNodeSetParams(executable, find_node(graph, head), &node));
    replay_graph("node-set", executable);

    // This changes the template alone.
    tag = 4;
    CHECK(cudaGraphKernelNodeSetParams(find_node(graph, head), &node));
    replay_graph("template-set", executable);

    CHECK(cudaGraphNodeSetEnabled(executable, find_node(graph, tail), 0));
    replay_graph("disabled", executable);
    CHECK(cudaGraphNodeSetEnabled(executable, find_node(graph, tail), 1));

    cudaGraphExecUpdateResultInfo result;
    CHECK(cudaGraphExecUpdate(executable, successor, &result));
    replay_graph("updated", executable);
    CHECK(cudaGraphExecDestroy(executable));
}

static void build_graph_by_hand(cudaGraph_t child, cudaGraph_t next_child)
{
    cudaGraph_t graph, clone;
    cudaGraphNode_t first, second, third;
    cudaGraphExec_t executable;
    int tag = 7;
    void *parameters[] = {&tag};
    cudaKernelNodeParams node = {(void *)head, dim3(1), dim3(1), 0, parameters, nullptr};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &node));

    tag = 8;
    cudaGraphNodeParams generic = {cudaGraphNodeTypeKernel};
    generic.kernel.func = (void *)tail;
    generic.kernel.gridDim = generic.kernel.blockDim = dim3(1);
    generic.kernel.kernelParams = parameters;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&second, graph, &first, nullptr, 1, &generic));
#else
    CHECK(cudaGraphAddNode(&second, graph, &first, 1, &generic));
#endif
    CHECK(cudaGraphClone(&clone, graph));
    CHECK(cudaGraphInstantiate(&executable, clone, 0));
    CHECK(cudaGraphDestroy(clone));
    replay_graph("added", executable);
    CHECK(cudaGraphExecDestroy(executable));

    CHECK(cudaGraphAddChildGraphNode(&third, graph, &second, 1, child));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    replay_graph("child", executable);
    CHECK(cudaGraphExecChildGraphNodeSetParams(executable, third, next_child));
    replay_graph("child-set", executable);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

SCENARIO(graphs)
{
    stream = new_stream();
    CHECK(cudaMalloc(&memory, 128));
    cudaGraph_t graph = capture_graph(1, 2), successor = capture_graph(5, 6);
    change_captured_graph(graph, successor);
    build_graph_by_hand(graph, successor);
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphDestroy(successor));

    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, capture_graph(9, 10), 0));
    replay_graph("per-thread", executable, true);
    return 0;
}
