// A loop whose thread is nearly always inside a CUDA call, as that of a GPU-bound job is.
#include "tests/workloads/cuda/scenario.h"

#include <chrono>
#include <nvtx3/nvToolsExt.h>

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
    auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(atof(arguments[1]));
    long steps = 0;
    CHECK(cudaFree(nullptr));
    for (; std::chrono::steady_clock::now() < end; steps++) {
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
