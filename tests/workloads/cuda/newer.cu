// Work that the GPU or the driver multiplies: a while node, and a batch of copies.
#include "tests/workloads/cuda/scenario.h"

#include <nvtx3/nvToolsExt.h>
#include <vector>

static __device__ int turns_left;

extern "C" __global__ void wind_up(cudaGraphConditionalHandle condition)
{
    turns_left = 7;
    cudaGraphSetConditional(condition, 1);
}

extern "C" __global__ void count_down(cudaGraphConditionalHandle condition)
{
    cudaGraphSetConditional(condition, --turns_left != 0);
}

SCENARIO(countdown)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph, same;
    cudaGraphConditionalHandle condition;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&condition, graph));
    auto capture = [&](cudaGraph_t into, void (*kernel)(cudaGraphConditionalHandle)) {
        CHECK(cudaStreamBeginCaptureToGraph(stream, into, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
        kernel<<<1, 1, 0, stream>>>(condition);
        CHECK(cudaStreamEndCapture(stream, &same));
    };
    capture(graph, wind_up);

    CUgraphNode first, loop;
    size_t count = 1;
    CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
    node.conditional = {condition, CU_GRAPH_COND_TYPE_WHILE, 1};
    CHECK(cuCtxGetCurrent(&node.conditional.ctx));
    CHECK(cuGraphGetNodes(graph, &first, &count));
    CHECK(cuGraphAddNode_v2(&loop, graph, &first, nullptr, 1, &node));
    capture(node.conditional.phGraph_out[0], count_down);

    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    // The replays queue up behind it, so their launch times do not tell them apart.
    launch_spin(0.05);
    for (int i = 0; i < 3; i++) {
        nvtxRangePushA(("replay " + std::to_string(i)).c_str());
        CHECK(cudaGraphLaunch(executable, nullptr));
        nvtxRangePop();
    }
    return cudaDeviceSynchronize();
}

#if CUDA_VERSION >= 13000
SCENARIO(batch)
{
    const size_t copies = 48, bytes = 1024;
    char *from, *to;
    CHECK(cudaMallocHost(&from, 2 * copies * bytes));
    CHECK(cudaMalloc(&to, 2 * copies * bytes));
    std::vector<void *> sources, targets;
    for (size_t i = 0; i < copies; i++) {
        sources.push_back(from + 2 * i * bytes);
        targets.push_back(to + 2 * (copies - 1 - i) * bytes);
    }
    std::vector<size_t> sizes(copies, bytes);
    cudaMemcpyAttributes order = {cudaMemcpySrcAccessOrderStream};
    size_t from_index = 0;
    CHECK(cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(), copies, &order, &from_index, 1,
                               new_stream()));
    launch_counted(1);
    return 0;
}
#endif
