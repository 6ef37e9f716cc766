// The functions of NVML that the agent calls, all of which only read. They are declared here because CUDA's
// runtime packages lack NVML's header. Each returns 0 for success.
#pragma once

#include "agent/core/base.h"

enum {
    TP_NVML_SM_CLOCK = 1,
    TP_NVML_MEMORY_CLOCK = 2,
    TP_NVML_DIE_SENSOR = 0,
    TP_GPM_VERSION = 1,
    TP_GPM_SM_USE = 2,
    TP_GPM_TENSOR_USE = 5,
    TP_GPM_DRAM_USE = 10,
    // The array's length grows with NVML's releases, and was 210 in 13.0.
    TP_GPM_ROOM = 1024,
};

struct tp_nvml_memory {
    uint64_t total, free, used;
};

// Unlike the first version, it does not count what the driver has reserved as used.
struct tp_nvml_memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

#define TP_NVML_MEMORY_V2 (2U << 24 | (unsigned)sizeof(struct tp_nvml_memory_v2))

struct tp_nvml_process {
    unsigned pid;
    // All ones where it is not known.
    uint64_t used_bytes;
    unsigned gpu_instance, compute_instance;
};

// The shares of the last second or less in which a kernel ran, and in which memory was read or written.
struct tp_nvml_use {
    unsigned kernel_percent, memory_percent;
};

struct tp_gpm_support {
    unsigned version;
    unsigned is_supported;
};

struct tp_gpm_query {
    unsigned version;
    unsigned count;
    void *earlier;
    void *later;
    struct tp_gpm_metric {
        unsigned id;
        int result;
        double percent;
        const char *texts[3];
    } metrics[TP_GPM_ROOM];
};

#define TP_NVML_FUNCTIONS(X)                                                                                 \
    X(nvmlInit_v2, (void))                                                                                   \
    X(nvmlDeviceGetHandleByUUID, (const char *, void **))                                                    \
    X(nvmlDeviceGetClockInfo, (void *, int, unsigned *))                                                     \
    X(nvmlDeviceGetMaxClockInfo, (void *, int, unsigned *))                                                  \
    X(nvmlDeviceGetPowerUsage, (void *, unsigned *))                                                         \
    X(nvmlDeviceGetEnforcedPowerLimit, (void *, unsigned *))                                                 \
    X(nvmlDeviceGetTemperature, (void *, int, unsigned *))                                                   \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, (void *, uint64_t *))                                       \
    X(nvmlDeviceGetMemoryInfo, (void *, struct tp_nvml_memory *))                                            \
    X(nvmlDeviceGetMemoryInfo_v2, (void *, struct tp_nvml_memory_v2 *))                                      \
    X(nvmlDeviceGetComputeRunningProcesses_v3, (void *, unsigned *, struct tp_nvml_process *))               \
    X(nvmlDeviceGetUtilizationRates, (void *, struct tp_nvml_use *))                                         \
    X(nvmlGpmQueryDeviceSupport, (void *, struct tp_gpm_support *))                                          \
    X(nvmlGpmSampleAlloc, (void **))                                                                         \
    X(nvmlGpmSampleGet, (void *, void *))                                                                    \
    X(nvmlGpmMetricsGet, (struct tp_gpm_query *))

// An older driver lacks some of these; call them through TP_NVML.
struct tp_nvml {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define X(name, parameters) int(*name) parameters;
    TP_NVML_FUNCTIONS(X)
#undef X
};

#define TP_NVML(nvml, name, ...) ((nvml)->name ? (nvml)->name(__VA_ARGS__) : -1)

// False if NVML is missing or does not start.
bool tp_nvml_open(struct tp_nvml *nvml);
