// How many of a kernel's warps fit on an SM at once, by NVIDIA's published limits. Callable from any thread.
#pragma once

#include <stdint.h>

#include "proto/trace.pb-c.h"

struct tp_block_needs {
    uint64_t threads;
    // Of each thread.
    uint64_t registers;
    uint64_t shared_bytes;
};

struct tp_occupancy {
    // On one SM. most_warps is 0 for a GPU whose limits are not known.
    uint64_t blocks;
    uint64_t warps;
    uint64_t most_warps;
    // "registers", "shared memory", "block size" or "blocks on an SM". NULL if every warp slot is used.
    const char *limit;
};

// device may be NULL. It assumes that the driver gives the kernel as much shared memory as an SM can.
struct tp_occupancy tp_occupancy_of(const Tpagent__Device *device, struct tp_block_needs needs);
