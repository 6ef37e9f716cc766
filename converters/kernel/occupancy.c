#include "converters/kernel/occupancy.h"

#include "common/count.h"
#include <stdbool.h>

enum {
    WARP_THREADS = 32,
    // An SM's registers are split evenly among its schedulers, and a warp's are all in one part.
    SCHEDULERS = 4,
    SCHEDULER_REGISTERS = 16384,
    REGISTER_GRAIN = 256,
};

static const struct sm_limits {
    uint32_t compute_capability;
    uint32_t warps;
    uint32_t blocks;
    uint32_t shared_kilobytes;
} known_limits[] = {
    {70, 64, 32, 96},  {75, 32, 16, 64},  {80, 64, 32, 164},  {86, 48, 16, 100},  {87, 48, 16, 164},
    {89, 48, 24, 100}, {90, 64, 32, 228}, {100, 64, 32, 228}, {103, 64, 32, 228}, {120, 48, 24, 100},
};

static uint64_t round_up(uint64_t value, uint64_t grain)
{
    return (value + grain - 1) / grain * grain;
}

static struct tp_occupancy occupancy_on(const struct sm_limits *sm, struct tp_block_needs needs)
{
    uint64_t warps = round_up(needs.threads, WARP_THREADS) / WARP_THREADS;
    uint64_t warp_registers = round_up(needs.registers * WARP_THREADS, REGISTER_GRAIN);
    // From Ampere on, the system keeps a kilobyte of each block's shared memory.
    uint64_t shared = sm->compute_capability >= 80 ? round_up(needs.shared_bytes + 1024, 128)
                                                   : round_up(needs.shared_bytes, 256);
    const struct {
        const char *name;
        uint64_t blocks;
    } limits[] = {
        {"block size", sm->warps / warps},
        {"blocks on an SM", sm->blocks},
        {"registers", SCHEDULERS * (SCHEDULER_REGISTERS / warp_registers) / warps},
        {"shared memory", shared ? sm->shared_kilobytes * UINT64_C(1024) / shared : UINT64_MAX},
    };
    size_t least = 0;
    for (size_t i = 1; i < TP_COUNT(limits); i++)
        least = limits[i].blocks < limits[least].blocks ? i : least;
    uint64_t blocks = limits[least].blocks;
    return (struct tp_occupancy){blocks, blocks * warps, sm->warps,
                                 blocks * warps < sm->warps ? limits[least].name : NULL};
}

struct tp_occupancy tp_occupancy_of(const Tpagent__Device *device, struct tp_block_needs needs)
{
    bool is_plausible =
        needs.threads - 1 < 1024 && needs.registers - 1 < 256 && needs.shared_bytes < UINT32_MAX;
    for (size_t i = 0; device && is_plausible && i < TP_COUNT(known_limits); i++)
        if (known_limits[i].compute_capability == device->compute_capability)
            return occupancy_on(&known_limits[i], needs);
    return (struct tp_occupancy){0};
}
