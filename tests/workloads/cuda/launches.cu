// Every way to load code and to launch a kernel outside a graph. Each launch has a tag of its own.
#include "tests/workloads/cuda/scenario.h"

#include <thread>
#include <vector>

extern "C" __global__ void tagged(int tag)
{
    __shared__ volatile int fixed[32];
    fixed[threadIdx.x % 32] = tag;
}

template <typename T, int N> __global__ void templated(T, char, double, void *)
{
}

static const dim3 grid(4, 3, 2), block(8, 4, 2);
enum {
    DYNAMIC_SHARED = 256,
    CLUSTER_X = 2
};

static void launch_through_runtime(cudaStream_t stream)
{
    tagged<<<grid, block, DYNAMIC_SHARED, stream>>>(1);

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {CLUSTER_X, 1, 1};
    cudaLaunchConfig_t config = {grid, block, DYNAMIC_SHARED, stream, &cluster, 1};
    CHECK(cudaLaunchKernelEx(&config, tagged, 2));

    int tag = 3;
    void *parameters[] = {&tag};
    CHECK(cudaLaunchCooperativeKernel((void *)tagged, grid, block, parameters, DYNAMIC_SHARED, stream));
}

static void launch_through_driver(CUfunction function, CUstream stream, int tag, bool per_thread)
{
    auto plain = per_thread ? PER_THREAD(cuLaunchKernel) : cuLaunchKernel;
    auto extended = per_thread ? PER_THREAD(cuLaunchKernelEx) : cuLaunchKernelEx;
    auto cooperative = per_thread ? PER_THREAD(cuLaunchCooperativeKernel) : cuLaunchCooperativeKernel;
    void *parameters[] = {&tag};
    CHECK(plain(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, DYNAMIC_SHARED, stream,
                parameters, nullptr));

    tag++;
    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    cluster.value.clusterDim = {CLUSTER_X, 1, 1};
    CUlaunchConfig config = {grid.x,  grid.y,         grid.z, block.x,  block.y,
                             block.z, DYNAMIC_SHARED, stream, &cluster, 1};
    CHECK(extended(&config, function, parameters, nullptr));

    tag++;
    CHECK(cooperative(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, DYNAMIC_SHARED, stream,
                      parameters));
}

// Prints the kernel's register count and the stream's handle.
SCENARIO(launch_kinds)
{
    cudaStream_t stream = new_stream();
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)tagged));
    launch_through_runtime(stream);
    launch_through_driver(function, stream, 4, false);
    launch_through_driver(function, nullptr, 7, true);

    int tag = 10;
    size_t size = sizeof tag;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &tag, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END};
    CHECK(cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, DYNAMIC_SHARED, stream,
                         nullptr, packed));

    // No GPU has blocks this large.
    tag = 11;
    CHECK(CUDA_SUCCESS == cuLaunchKernel(function, 1, 1, 1, 4096, 1, 1, 0, stream, nullptr, packed));

    templated<short, 3><<<1, 1>>>(-2, 'x', 0.5, (void *)0x1234);
    CHECK(cudaDeviceSynchronize());

    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, tagged));
    printf("%d %lu\n", attributes.numRegs, (unsigned long)stream);
    return 0;
}

SCENARIO(transfers)
{
    static char host[4000];
    char *device;
    launch_counted(1);
    CHECK(cudaMalloc(&device, 8192));
    CHECK(cudaMemcpy(device, host, 1000, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(host, device, 2000, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(device + 4096, device, 3000, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemset(device, 1, 4000));
    CHECK(cudaDeviceSynchronize());
    return 0;
}

SCENARIO(long_kernel)
{
    launch_spin(3);
    launch_counted(1);
    return 0;
}

static void launch_and_unload(CUmodule module, const char *name, int tag)
{
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, module, name));
    launch_function(function, tag);
    CHECK(cuCtxSynchronize());
    CHECK(cuModuleUnload(module));
}

static void launch_and_unload(CUlibrary library, const char *name, int tag)
{
    CUkernel kernel;
    CHECK(cuLibraryGetKernel(&kernel, library, name));
    launch_function((CUfunction)kernel, tag);
    CHECK(cuCtxSynchronize());
    CHECK(cuLibraryUnload(library));
}

// Alternates between two images, so that a reused address would show under the wrong name.
SCENARIO(modules)
{
    std::string first = beside_program("first.cubin"), other = beside_program("other.cubin");
    CUmodule module;
    CUlibrary library;
    launch_counted(1);
    CHECK(cuModuleLoad(&module, first.c_str()));
    launch_and_unload(module, "first_kernel", 1);
    std::string other_image = read_file(other);
    CHECK(cuModuleLoadData(&module, other_image.data()));
    launch_and_unload(module, "other_kernel", 2);
    std::string first_image = read_file(first);
    CHECK(cuModuleLoadDataEx(&module, first_image.data(), 0, nullptr, nullptr));
    launch_and_unload(module, "first_kernel", 3);
    CHECK(cuLibraryLoadFromFile(&library, other.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    launch_and_unload(library, "other_kernel", 4);
    CHECK(cuLibraryLoadData(&library, first_image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    launch_and_unload(library, "first_kernel", 5);
    CHECK(cuModuleLoad(&module, other.c_str()));
    launch_and_unload(module, "other_kernel", 6);
    std::string fat_image = read_file(beside_program("first.fatbin"));
    CHECK(cuModuleLoadFatBinary(&module, fat_image.data()));
    launch_and_unload(module, "first_kernel", 7);
    return 0;
}

// Arguments: a cubin, its kernel and the block size. Every parameter is zero.
SCENARIO(run_cubin)
{
    static char zeros[128];
    std::vector<void *> parameters(32, zeros);
    CUmodule module;
    CUfunction function;
    CHECK(cudaFree(nullptr));
    CHECK(cuModuleLoad(&module, arguments[0]));
    CHECK(cuModuleGetFunction(&function, module, arguments[1]));
    CHECK(
        cuLaunchKernel(function, 1, 1, 1, atoi(arguments[2]), 1, 1, 0, nullptr, parameters.data(), nullptr));
    CHECK(cuCtxSynchronize());
    return 0;
}

// Thread t passes the tags from t * 1000 on.
SCENARIO(threads)
{
    std::vector<std::thread> threads;
    for (int t = 0; t < 8; t++)
        threads.emplace_back([t] {
            cudaStream_t stream = new_stream();
            for (int i = 0; i < 1000; i++)
                tagged<<<1, 1, 0, stream>>>(t * 1000 + i);
            CHECK(cudaStreamSynchronize(stream));
        });
    for (auto &thread : threads)
        thread.join();
    return 0;
}
