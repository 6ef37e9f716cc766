// The entry point of the program "scenarios", its helpers, and the scenarios that a test steers.
#include "tests/workloads/cuda/scenario.h"

#include <dlfcn.h>
#include <limits.h>
#include <map>
#include <string.h>
#include <time.h>

// cuda_profiler_api.h is a package of its own, which not every toolkit has.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

static std::map<std::string, int (*)(char **)> &scenarios()
{
    static std::map<std::string, int (*)(char **)> table;
    return table;
}

bool add_scenario(const char *name, int (*run)(char **arguments))
{
    return scenarios().emplace(name, run).second;
}

void check_status(int status, const char *call, const char *file, int line)
{
    if (status) {
        fprintf(stderr, "%s:%d: %s returned %d\n", file, line, call, status);
        _exit(99);
    }
}

std::string beside_program(const char *name)
{
    char path[PATH_MAX];
    CHECK(!realpath("/proc/self/exe", path));
    return std::string(path, strrchr(path, '/') + 1) + name;
}

std::string read_file(const std::string &path)
{
    FILE *file = fopen(path.c_str(), "rb");
    CHECK(!file);
    std::string content;
    char block[4096];
    while (size_t size = fread(block, 1, sizeof block, file))
        content.append(block, size);
    fclose(file);
    return content;
}

extern "C" __global__ void counted(int)
{
}

void launch_counted(int count)
{
    for (int i = 0; i < count; i++)
        counted<<<1, 1>>>(i);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

static __device__ unsigned long long gpu_clock_ns()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" __global__ void spin(unsigned long long duration_ns)
{
    unsigned long long start = gpu_clock_ns();
    while (gpu_clock_ns() - start < duration_ns)
        __nanosleep(1000);
}

void launch_spin(double seconds)
{
    spin<<<1, 1>>>((unsigned long long)(seconds * 1e9));
    CHECK(cudaGetLastError());
}

void launch_function(CUfunction function, int tag)
{
    void *parameters[] = {&tag};
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
}

cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

CUcontext new_context()
{
    CUcontext context;
    CUctxCreateParams defaults = {};
    CHECK(cuCtxCreate_v4(&context, &defaults, 0, 0));
    return context;
}

void *per_thread_variant(const char *name)
{
    void *function;
    CHECK(cuGetProcAddress(name, &function, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr));
    return function;
}

// Obeys "launch COUNT", "profiler-start" and "profiler-stop" on standard input, and answers each with "ok".
SCENARIO(obey)
{
    char line[64];
    int count;
    CHECK(cudaFree(nullptr));
    while (fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "launch %d", &count) == 1)
            launch_counted(count);
        else
            CHECK(strcmp(line, "profiler-start\n") ? cudaProfilerStop() : cudaProfilerStart());
        puts("ok");
    }
    return 0;
}

// Launches until it is killed, and prints CLOCK_MONOTONIC as each kernel has ended.
SCENARIO(tick)
{
    for (int i = 0; i < 3000; i++) {
        timespec now;
        launch_counted(1);
        clock_gettime(CLOCK_MONOTONIC, &now);
        printf("%ld.%09ld\n", now.tv_sec, now.tv_nsec);
        usleep(10000);
    }
    return 0;
}

// Starts the CUPTI tool whose library is named, and only then CUDA.
SCENARIO(after_other_tool)
{
    void *tool = dlopen(arguments[0], RTLD_NOW);
    CHECK(!tool);
    CHECK(!((int (*)())dlsym(tool, "InitializeInjection"))());
    launch_counted(100);
    return 0;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    if (argc > 1 && scenarios().count(argv[1]))
        return scenarios()[argv[1]](argv + 2);
    fputs("usage: scenarios NAME [ARGUMENT...]\n", stderr);
    for (auto &scenario : scenarios())
        fprintf(stderr, "  %s\n", scenario.first.c_str());
    return 2;
}
