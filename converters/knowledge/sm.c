#include "converters/knowledge/sm.h"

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
