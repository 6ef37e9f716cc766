// How many of a kernel's warps fit on an SM at once, by NVIDIA's published limits.
#pragma once

#include "converters/profile/key.h"
#include "proto/trace.pb-c.h"

struct tp_occupancy {
    // On one SM, and their share of its warps. NAN for a GPU whose limits are not known.
    double blocks;
    double share;
    // "registers", "shared memory", "block size" or "blocks on an SM". NULL if every warp slot is used.
    const char *limit;
    // Temporary. NULL where nothing is known.
    const char *text;
};

// For the key's build and shape. gpu may be NULL. It assumes that the driver gives the kernel as much shared
// memory as an SM can.
struct tp_occupancy tp_occupancy_of(const Tpagent__Device *gpu, const struct tp_key *key);
