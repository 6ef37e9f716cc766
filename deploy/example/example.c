// A small CUDA program for a first recording. It needs only the driver, which compiles the PTX below.
// With --driver-version it prints the driver's CUDA version, or fails where there is no GPU.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 256,
    BLOCKS = 4096,
    STEPS = 100,
};

// Each kernel applies one instruction to every element of an array of 32-bit integers.
#define KERNEL(name, instruction)                                                                            \
    ".visible .entry " name "(.param .u64 array, .param .u32 operand) {\n"                                   \
    "  .reg .u32 %block, %width, %thread, %index, %value, %operand;\n"                                       \
    "  .reg .u64 %address;\n"                                                                                \
    "  ld.param.u64 %address, [array];\n"                                                                    \
    "  ld.param.u32 %operand, [operand];\n"                                                                  \
    "  mov.u32 %block, %ctaid.x;\n"                                                                          \
    "  mov.u32 %width, %ntid.x;\n"                                                                           \
    "  mov.u32 %thread, %tid.x;\n"                                                                           \
    "  mad.lo.u32 %index, %block, %width, %thread;\n"                                                        \
    "  mad.wide.u32 %address, %index, 4, %address;\n"                                                        \
    "  ld.u32 %value, [%address];\n"                                                                         \
    "  " instruction " %value, %value, %operand;\n"                                                          \
    "  st.u32 [%address], %value;\n"                                                                         \
    "  ret;\n"                                                                                               \
    "}\n"

static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n" KERNEL("add", "add.u32") KERNEL("scale", "mul.lo.u32");

static void *driver;

static void *driver_function(const char *name)
{
    void *function = dlsym(driver, name);
    if (!function) {
        fprintf(stderr, "tpagent-example: the driver lacks %s\n", name);
        exit(1);
    }
    return function;
}

static void check(CUresult result, const char *name)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "tpagent-example: %s failed with CUDA error %d\n", name, result);
        exit(1);
    }
}

// NAME_OF's argument is expanded first, as cuda.h maps names such as cuMemAlloc to their current versions.
#define NAME_OF(function) #function
#define CALL(function, ...)                                                                                  \
    check(((__typeof__(&(function)))driver_function(NAME_OF(function)))(__VA_ARGS__), #function)

static void launch(CUfunction kernel, CUdeviceptr array, unsigned operand)
{
    void *parameters[] = {&array, &operand};
    CALL(cuLaunchKernel, kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, parameters, NULL);
}

static void run_steps(CUdevice device)
{
    CUcontext context;
    CUmodule module;
    CUfunction add, scale;
    CUdeviceptr array;
    size_t count = (size_t)BLOCKS * THREADS;

    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, ptx);
    CALL(cuModuleGetFunction, &add, module, "add");
    CALL(cuModuleGetFunction, &scale, module, "scale");
    CALL(cuMemAlloc, &array, count * sizeof(unsigned));
    CALL(cuMemsetD8, array, 0, count * sizeof(unsigned));
    for (int step = 0; step < STEPS; step++)
        launch(add, array, 1);
    launch(scale, array, 2);

    unsigned first = 0;
    CALL(cuMemcpyDtoH, &first, array, sizeof first);
    printf("Launched add %d times and scale once. The first element is %u.\n", STEPS, first);
}

int main(int argc, char **argv)
{
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        fprintf(stderr, "tpagent-example: no CUDA driver: %s\n", dlerror());
        return 1;
    }
    CUdevice device;
    CALL(cuInit, 0);
    CALL(cuDeviceGet, &device, 0);
    if (argc > 1 && strcmp(argv[1], "--driver-version") == 0) {
        int version;
        CALL(cuDriverGetVersion, &version);
        printf("%d\n", version);
    } else {
        run_steps(device);
    }
    return 0;
}
