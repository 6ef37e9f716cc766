#include "converters/knowledge/gpus.h"

#include "common/glob.h"

// The first match counts.
static const struct tp_gpu_peak peaks[] = {
    {"* B200*", 148, 2250, 1100, 37, 4500, 7.7, 126},
    {"* GH200 144G*", 132, 989, 494, 67, 1979, 4.9, 60},
    {"* GH200*", 132, 989, 494, 67, 1979, 4.0, 60},
    {"* H200 NVL*", 132, 835, 417, 60, 1670, 4.8, 60},
    {"* H200*", 132, 989, 494, 67, 1979, 4.8, 60},
    {"* H100 NVL*", 132, 835, 417, 60, 1670, 3.9, 60},
    {"* H100 PCIe*", 114, 756, 378, 51, 1513, 2.0, 50},
    {"* H100*", 132, 989, 494, 67, 1979, 3.35, 50},
    {"* A100-SXM4-80GB*", 108, 312, 156, 19.5, 624, 2.039, 40},
    {"* A100 80GB PCIe*", 108, 312, 156, 19.5, 624, 1.935, 40},
    {"* A100-*-40GB*", 108, 312, 156, 19.5, 624, 1.555, 40},
    {"* L40S", 142, 362, 183, 0, 733, 0.864, 96},
    {"* L4", 58, 121, 60, 0, 242, 0.3, 48},
    {"* A10", 72, 125, 62.5, 0, 250, 0.6, 6},
    {"* T4", 40, 65, 8.1, 0, 130, 0.32, 4},
    {"* V100-SXM2*", 80, 125, 15.7, 7.8, 0, 0.9, 6},
};

static const struct tp_sm_limits limits[] = {
    {70, 64, 32, 96, 0, 256},      {75, 32, 16, 64, 0, 256},      {80, 64, 32, 164, 1024, 128},
    {86, 48, 16, 100, 1024, 128},  {87, 48, 16, 164, 1024, 128},  {89, 48, 24, 100, 1024, 128},
    {90, 64, 32, 228, 1024, 128},  {100, 64, 32, 228, 1024, 128}, {103, 64, 32, 228, 1024, 128},
    {120, 48, 24, 100, 1024, 128},
};

static const char *const stalls[][2] = {
    {"long_scoreboard", "waiting for a load from global memory"},
    {"lg_throttle", "queueing for global memory, as scattered accesses do"},
    {"short_scoreboard", "waiting for shared memory or a special function"},
    {"mio_throttle", "queueing for the memory pipeline"},
    {"tex_throttle", "queueing for the texture unit"},
    {"math_pipe_throttle", "queueing for an arithmetic unit"},
    {"wait", "waiting for the result of earlier arithmetic"},
    {"gmma", "waiting for the tensor cores"},
    {"warpgroup_arrive", "waiting for the other warps of a tensor-core product"},
    {"barrier", "waiting for other warps at a barrier"},
    {"membar", "waiting at a memory fence"},
    {"drain", "waiting for its stores before it exits"},
    {"branch_resolving", "waiting for a branch's target"},
    {"no_instructions", "waiting for instructions to be fetched"},
    {"imc_miss", "waiting for constant memory"},
    {"dispatch_stall", "held back by the dispatcher"},
    {"sleeping", "asleep"},
    {"selected", "executing"},
    {"not_selected", "ready, while the SM computes for other warps"},
    {"misc", "waiting for other hardware"},
};

const struct tp_sm_limits *tp_sm_limits_of(uint32_t compute_capability)
{
    for (size_t i = 0; i < TP_COUNT(limits); i++)
        if (limits[i].compute_capability == compute_capability)
            return &limits[i];
    return NULL;
}

const char *tp_stall_words(const char *reason)
{
    for (size_t i = 0; i < TP_COUNT(stalls); i++)
        if (strcmp(reason, stalls[i][0]) == 0)
            return stalls[i][1];
    return reason;
}

const struct tp_gpu_peak *tp_peak_of(const Tpagent__Device *device)
{
    for (size_t i = 0; device && i < TP_COUNT(peaks); i++)
        if (device->sm_count == peaks[i].sm_count && tp_glob_match(peaks[i].model_glob, device->model))
            return &peaks[i];
    return NULL;
}

double tp_peak_flops(const struct tp_gpu_peak *peak, const char *tensor)
{
    if (!peak || !tensor)
        return 0;
    if (tp_starts_with(tensor, "bfloat16[") || tp_starts_with(tensor, "float16["))
        return 1e12 * peak->teraflops_16_bit;
    if (tp_starts_with(tensor, "float32["))
        return 1e12 * peak->teraflops_float32;
    if (tp_starts_with(tensor, "float64["))
        return 1e12 * peak->teraflops_float64;
    return tp_starts_with(tensor, "float8_") || tp_starts_with(tensor, "int8[") ? 1e12 * peak->teraflops_8_bit
                                                                                : 0;
}
