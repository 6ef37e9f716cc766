// Kernels whose slow line is known, for the lines collector. Built with -lineinfo.
#include "tests/workloads/cuda/scenario.h"

#include <chrono>

enum {
    COUNT = 1 << 25,
    THREADS = 256,
};

extern "C" __global__ void scattered(const float *table, float *out)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = table[i * 2654435761U % COUNT] + 1; // waits for memory
}

static __device__ __forceinline__ void compute(float *out, int rounds)
{
    float value = threadIdx.x + 2;
#pragma unroll 16
    for (int i = 0; i < rounds; i++)
        value = __sinf(value); // waits for arithmetic
    out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

extern "C" __global__ void brief(float *out)
{
    compute(out, 64);
}

extern "C" __global__ void replayed(float *out)
{
    compute(out, 128);
}

// For SECONDS: a long kernel, and short ones both launched and replayed.
SCENARIO(slow_lines)
{
    float *table, *out;
    CHECK(cudaMalloc(&table, COUNT * sizeof *table));
    CHECK(cudaMalloc(&out, COUNT * sizeof *out));
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 20; i++)
        replayed<<<128, THREADS, 0, stream>>>(out);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(atof(arguments[0]));
    while (std::chrono::steady_clock::now() < end) {
        scattered<<<COUNT / THREADS, THREADS, 0, stream>>>(table, out);
        for (int i = 0; i < 20; i++)
            brief<<<128, THREADS, 0, stream>>>(out);
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
    }
    return 0;
}
