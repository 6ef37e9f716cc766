// What NVIDIA publishes of its streaming multiprocessors. Callable from any thread.
#pragma once

#include "converters/util/base.h"

enum {
    TP_WARP_THREADS = 32,
    // An SM's registers are split evenly among its schedulers, and a warp's are all in one part.
    TP_SM_SCHEDULERS = 4,
    TP_SCHEDULER_REGISTERS = 16384,
    TP_REGISTER_GRAIN = 256,
};

struct tp_sm_limits {
    uint32_t compute_capability;
    uint32_t warps;
    uint32_t blocks;
    uint32_t shared_kilobytes;
    // The system adds this to each block's shared memory, and rounds the sum up to the grain.
    uint32_t reserved_shared_bytes;
    uint32_t shared_grain;
};

// NULL if they are not known.
const struct tp_sm_limits *tp_sm_limits_of(uint32_t compute_capability);

// Why a sampled warp was waiting, in plain words. A reason that is not known here keeps NVIDIA's name.
const char *tp_stall_words(const char *reason);
