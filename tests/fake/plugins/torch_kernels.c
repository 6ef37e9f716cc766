// Makes chosen operators of a real PyTorch on the CPU launch a fake kernel, as they would on a GPU. PyTorch
// runs callbacks in the order of their registration, so the launch falls inside the agent's view of the
// operator.
#include "agent/context/torch/start_callback.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct tp_torch_record;

struct callback {
    void (*start)(void);
    void (*end)(void);
    double probability;
    bool kinds[10];
    bool needs[3];
};

void launch_in_operators(const char *names, CUfunction function, CUcontext context);

// The test sets it for a capture.
CUstream operator_stream;

static struct {
    const char *(*name_of)(const struct tp_torch_record *record);
    // Each between two blanks.
    char *names;
    CUfunction function;
    CUcontext context;
    pid_t process;
} plugin;

static void on_start(const struct tp_torch_record *record)
{
    char name[256];
    snprintf(name, sizeof name, " %s ", plugin.name_of(record));
    if (!strstr(plugin.names, name) || getpid() != plugin.process)
        return;
    uint64_t duration_ns = 1000;
    uint32_t tag = 0;
    cuCtxSetCurrent(plugin.context);
    cuLaunchKernel(plugin.function, 1, 1, 1, 1, 1, 1, 0, operator_stream, (void *[]){&duration_ns, &tag},
                   NULL);
}

TP_TORCH_START_CALLBACK(launch_at_start, on_start);

void launch_in_operators(const char *names, CUfunction function, CUcontext context)
{
    void *torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    uint64_t (*add)(struct callback) = dlsym(torch, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
    plugin = (__typeof__(plugin)){dlsym(torch, "_ZNK2at14RecordFunction4nameEv"), strdup(names), function,
                                  context, getpid()};
    add((struct callback){.start = launch_at_start, .probability = 1, .kinds = {true}});
}
