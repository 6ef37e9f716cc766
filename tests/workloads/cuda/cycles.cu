// Ways of using CUDA that have been, or could be, unsafe while CUPTI comes and goes. Every result is checked.
#include "tests/workloads/cuda/scenario.h"

#include <atomic>
#include <chrono>
#include <nvtx3/nvToolsExt.h>
#include <thread>
#include <unistd.h>
#include <vector>

enum {
    KERNELS = 40,
    MANY_GRAPHS = 300,
    ROUNDS_IN_A_CONTEXT = 20,
};

extern "C" __global__ void increment(unsigned long long *count)
{
    ++*count;
}

struct Counter {
    cudaStream_t stream = new_stream();
    unsigned long long *device, *host, expected = 0;

    Counter()
    {
        CHECK(cudaMalloc(&device, sizeof *device));
        CHECK(cudaMallocHost(&host, sizeof *host));
        CHECK(cudaMemsetAsync(device, 0, sizeof *device, stream));
    }

    void launch()
    {
        for (int i = 0; i < KERNELS; i++)
            increment<<<1, 1, 0, stream>>>(device);
        CHECK(cudaGetLastError());
    }

    cudaGraphExec_t capture(cudaStreamCaptureMode mode)
    {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        CHECK(cudaStreamBeginCapture(stream, mode));
        launch();
        CHECK(cudaMemsetAsync(host, 0, sizeof *host, stream));
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph));
        CHECK(cudaGraphDestroy(graph));
        return executable;
    }

    void check(int rounds)
    {
        CHECK(cudaMemcpyAsync(host, device, sizeof *host, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        CHECK(*host != (expected += rounds * KERNELS));
    }
};

static std::atomic<bool> is_over;
static std::atomic<long> steps;

static void work(char role, Counter *counter)
{
    std::vector<cudaGraphExec_t> graphs(role == 'm' ? MANY_GRAPHS : role == 'r');
    for (auto &graph : graphs)
        graph = counter->capture(cudaStreamCaptureModeThreadLocal);
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    for (size_t step = 0; !is_over; step++, steps++) {
        nvtxRangePushA("step");
        if (role == 'p') {
            CHECK(cudaEventQuery(event));
            usleep(200);
        } else if (role == 'x') {
            CUcontext context = new_context();
            Counter own;
            for (int i = 0; i < ROUNDS_IN_A_CONTEXT; i++) {
                own.launch();
                own.check(1);
            }
            CHECK(cuCtxDestroy(context));
        } else if (role == 'e') {
            counter->launch();
            counter->check(1);
        } else {
            cudaGraphExec_t graph = graphs.size() ? graphs[step % graphs.size()]
                                    : role == 'g' ? counter->capture(cudaStreamCaptureModeGlobal)
                                                  : counter->capture(cudaStreamCaptureModeThreadLocal);
            for (int i = 0; i < 3; i++)
                CHECK(cudaGraphLaunch(graph, counter->stream));
            counter->check(3);
            if (graphs.empty())
                CHECK(cudaGraphExecDestroy(graph));
        }
        nvtxRangePop();
    }
}

// ROLES SECONDS. Each letter is a thread that launches eagerly (e), polls an event (p), replays one graph (r)
// or many (m), keeps capturing, in thread-local (c) or global mode (g), or keeps creating contexts (x).
// Prints the number of steps.
SCENARIO(cycles)
{
    std::string roles = arguments[0];
    std::vector<Counter> counters(roles.size());
    std::vector<std::thread> threads;
    for (size_t i = 0; i < roles.size(); i++)
        threads.emplace_back(work, roles[i], &counters[i]);
    std::this_thread::sleep_for(std::chrono::duration<double>(atof(arguments[1])));
    is_over = true;
    for (auto &thread : threads)
        thread.join();
    printf("%ld\n", steps.load());
    return 0;
}
