// Programs whose thread is nearly always inside a CUDA call, as that of a GPU-bound job is.
#include "tests/workloads/cuda/scenario.h"

#include <chrono>
#include <nvtx3/nvToolsExt.h>

static double now()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

extern "C" __global__ void step_begins()
{
}

extern "C" __global__ void step_ends()
{
}

// STEP-SECONDS SECONDS. Each step is a range called "step", with three kernels and then a wait for them.
// Prints the number of steps.
SCENARIO(waiting)
{
    long steps = 0;
    CHECK(cudaFree(nullptr));
    for (double end = now() + atof(arguments[1]); now() < end; steps++) {
        nvtxRangePushA("step");
        step_begins<<<1, 1>>>();
        launch_spin(atof(arguments[0]));
        step_ends<<<1, 1>>>();
        CHECK(cudaDeviceSynchronize());
        nvtxRangePop();
    }
    printf("%ld\n", steps);
    return 0;
}

constexpr size_t VALUES = 1 << 28;

extern "C" __global__ void move_memory(float *values, int rounds)
{
    for (int round = 0; round < rounds; round++)
        for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < VALUES; i += gridDim.x * blockDim.x)
            values[i] += 1;
}

// PHASE SECONDS, several times over. "train" takes steps, which are ranges called "step". "evaluate" does the
// same work without them, "queue" launches it all at once, "spin" runs one kernel that moves no memory, and
// "sleep" does nothing. Prints each phase with the monotonic time of its start.
SCENARIO(phases)
{
    float *values;
    CHECK(cudaMalloc(&values, VALUES * sizeof *values));
    auto work = [&] { move_memory<<<1024, 256>>>(values, 40); };
    double work_seconds = 1;
    launch_spin(0);
    for (; *arguments; arguments += 2) {
        std::string phase = arguments[0];
        double seconds = atof(arguments[1]), end = now() + seconds;
        printf("%s %.3f\n", phase.c_str(), now());
        for (int i = 0; phase == "queue" && i < seconds / work_seconds; i++)
            work();
        if (phase == "spin")
            launch_spin(seconds);
        if (phase == "sleep")
            usleep((useconds_t)(seconds * 1e6));
        while ((phase == "train" || phase == "evaluate") && now() < end) {
            double start = now();
            nvtxRangePushA(phase == "train" ? "step" : "batch");
            work();
            CHECK(cudaDeviceSynchronize());
            nvtxRangePop();
            work_seconds = now() - start;
        }
        CHECK(cudaDeviceSynchronize());
    }
    return 0;
}
