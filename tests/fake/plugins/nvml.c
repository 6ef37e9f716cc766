// An NVML whose GPU is at its power cap and shared. FAKE_NVML names a function that fails, and
// FAKE_NVML_HANGS one that never returns. It lacks the function for the temperature. FAKE_NVML_PROCESSES
// has the PID:MEBIBYTES of the processes that it lists, where 0 is the caller and -1 an unknown size. All
// processes together use 1 GiB, listed or not. FAKE_NVML_USE names a file with the percentages of the time in
// which kernels run and memory moves; without one they are not known.
#include "agent/sources/nvml/api.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define X(name, parameters) int name parameters;
TP_NVML_FUNCTIONS(X)

enum {
    NO_PERMISSION = 4,
    NO_ROOM = 7,
};

static bool names(const char *variable, const char *function)
{
    const char *value = getenv(variable);
    return value && strcmp(value, function) == 0;
}

static int result_of(const char *function)
{
    while (names("FAKE_NVML_HANGS", function))
        pause();
    return names("FAKE_NVML", function) ? NO_PERMISSION : 0;
}

#define GIVES(name, parameters, statement)                                                                   \
    int name parameters                                                                                      \
    {                                                                                                        \
        statement;                                                                                           \
        return result_of(#name);                                                                             \
    }

GIVES(nvmlInit_v2, (void), (void)0)
GIVES(nvmlDeviceGetHandleByUUID, (const char *uuid, void **device), *device = device)
GIVES(nvmlDeviceGetClockInfo, (void *device, int clock, unsigned *mhz),
      *mhz = clock == TP_NVML_SM_CLOCK ? 1500 : 2619)
GIVES(nvmlDeviceGetMaxClockInfo, (void *device, int clock, unsigned *mhz), *mhz = 1980)
GIVES(nvmlDeviceGetPowerUsage, (void *device, unsigned *mw), *mw = 695000)
GIVES(nvmlDeviceGetEnforcedPowerLimit, (void *device, unsigned *mw), *mw = 700000)
GIVES(nvmlDeviceGetCurrentClocksThrottleReasons, (void *device, uint64_t *reasons), *reasons = 4)
GIVES(nvmlDeviceGetMemoryInfo, (void *device, struct tp_nvml_memory *memory), memory->used = 1 << 30)
GIVES(nvmlDeviceGetMemoryInfo_v2, (void *device, struct tp_nvml_memory_v2 *memory),
      (memory->total = 8ULL << 30, memory->used = 1 << 30))
GIVES(nvmlGpmQueryDeviceSupport, (void *device, struct tp_gpm_support *support), support->is_supported = 1)
GIVES(nvmlGpmSampleAlloc, (void **sample), *sample = sample)
GIVES(nvmlGpmSampleGet, (void *device, void *sample), (void)0)
GIVES(nvmlGpmMetricsGet, (struct tp_gpm_query * query),
      for (unsigned i = 0; i < query->count; i++) query->metrics[i].percent = query->metrics[i].id + 0.5)

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct tp_nvml_process *processes)
{
    char *list = getenv("FAKE_NVML_PROCESSES");
    unsigned room = *count;
    *count = 0;
    for (char *at = list ? list : "7:500 8:300 9:215"; *at; ++*count) {
        unsigned pid = (unsigned)strtoul(at, &at, 10);
        int64_t mebibytes = strtoll(at + 1, &at, 10);
        if (*count < room)
            processes[*count] = (struct tp_nvml_process){
                .pid = pid ? pid : (unsigned)getpid(),
                .used_bytes = mebibytes < 0 ? UINT64_MAX : (uint64_t)mebibytes << 20};
    }
    return *count > room ? NO_ROOM : 0;
}

int nvmlDeviceGetUtilizationRates(void *device, struct tp_nvml_use *use)
{
    const char *path = getenv("FAKE_NVML_USE");
    FILE *file = path ? fopen(path, "r") : NULL;
    char text[16];
    char *at = file ? fgets(text, sizeof text, file) : NULL;
    if (file)
        (void)fclose(file);
    if (!at)
        return NO_PERMISSION;
    use->kernel_percent = (unsigned)strtoul(at, &at, 10);
    use->memory_percent = (unsigned)strtoul(at, &at, 10);
    return 0;
}
