// Samples name their cubin by CUPTI's checksum. This turns that into the cubin's content hash, and has the
// writer store the cubins that have line information. Callable from any thread.
#pragma once

#include "agent/driver/images.h"
#include "proto/hash.h"

struct tp_sampled_cubin {
    char hash[TP_CONTENT_HASH_DIGITS + 1];
    // 0 without line information.
    size_t stored_size;
};

void tp_sampled_cubin_add(uint64_t checksum, struct tp_image image);
// Never NULL, and valid for good. An unknown one is all zeros.
const struct tp_sampled_cubin *tp_sampled_cubin(uint64_t checksum);
