// Work that would make a careless tracer grow. Each line of standard input is a number of steps to take; the
// answer is the process's anonymous resident bytes and the whole GPU's used bytes.
#include "tests/workloads/cuda/scenario.h"

#include <nvtx3/nvToolsExt.h>
#include <string.h>
#include <thread>

extern "C" __global__ void grown(long)
{
}

// Pages of mapped files are left out: the kernel drops and shares them as it likes.
static long anonymous_bytes()
{
    std::string status = read_file("/proc/self/status");
    const char *field = strstr(status.c_str(), "RssAnon:");
    if (!field)
        field = strstr(status.c_str(), "VmRSS:");
    return atol(strchr(field, ':') + 1) * 1024;
}

template <typename Step> static int take_steps(Step step)
{
    long count, taken = 0;
    while (scanf("%ld", &count) == 1) {
        while (count--)
            step(taken++);
        size_t available, total;
        CHECK(cudaGetLastError());
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaMemGetInfo(&available, &total));
        printf("%ld %zu\n", anonymous_bytes(), total - available);
    }
    return 0;
}

static cudaGraphExec_t instantiate(cudaStream_t stream, int kernels, long tag, char *memory)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < kernels; i++) {
        grown<<<1, 1, 0, stream>>>(tag);
        if (memory && i % 100 == 50) {
            CHECK(cudaMemsetAsync(memory, 0, 64, stream));
            CHECK(cudaMemcpyAsync(memory + 64, memory, 64, cudaMemcpyDeviceToDevice, stream));
        }
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

// A step is 1,000 kernels.
SCENARIO(grow_replays)
{
    char *memory;
    cudaStream_t stream = new_stream();
    CHECK(cudaMalloc(&memory, 128));
    cudaGraphExec_t executable = instantiate(stream, 1000, 0, memory);
    return take_steps([&](long step) {
        CHECK(cudaGraphLaunch(executable, stream));
        if (step % 8 == 7)
            CHECK(cudaStreamSynchronize(stream));
    });
}

SCENARIO(grow_graphs)
{
    cudaStream_t stream = new_stream();
    return take_steps([&](long step) {
        cudaGraphExec_t executable = instantiate(stream, 1, step, nullptr);
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaGraphExecDestroy(executable));
    });
}

SCENARIO(grow_threads)
{
    return take_steps([](long step) {
        std::thread([step] {
            nvtxRangePushA("thread");
            grown<<<1, 1>>>(step);
            nvtxRangePop();
        }).join();
    });
}

// Launches from one module in 25, since waiting for a shared GPU takes far longer than loading.
SCENARIO(grow_modules)
{
    std::string images[] = {read_file(beside_program("first.cubin")),
                            read_file(beside_program("other.cubin"))};
    CHECK(cudaFree(nullptr));
    return take_steps([&](long step) {
        CUmodule module;
        CUfunction function;
        CHECK(cuModuleLoadData(&module, images[step % 2].data()));
        CHECK(cuModuleGetFunction(&function, module, step % 2 ? "other_kernel" : "first_kernel"));
        if (step % 25 == 0) {
            launch_function(function, (int)step);
            CHECK(cuCtxSynchronize());
        }
        CHECK(cuModuleUnload(module));
    });
}

SCENARIO(grow_strings)
{
    CHECK(cudaFree(nullptr));
    return take_steps([](long step) {
        nvtxRangePushA(("request " + std::to_string(step)).c_str());
        grown<<<1, 1>>>(step);
        nvtxRangePop();
    });
}
