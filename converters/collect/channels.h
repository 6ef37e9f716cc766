// Summarises one process's steady collectives in bounded memory, as Channel in proto/summary.proto describes.
// Empty when zeroed. One thread at a time.
#pragma once

#include "converters/trace/events.h"

struct tp_channels {
    struct tp_map by_key;
    uint64_t total_ns;
};

// row is the position of its CollectiveTotal.
void tp_channels_add(struct tp_channels *channels, const struct tp_collective *operation, uint32_t row);
// Fills the part's channels with memory from arena, and releases the channels.
void tp_channels_finish(struct tp_channels *channels, struct tp_arena *arena, Tpagent__JobPart *part);

struct tp_piece {
    uint64_t key;
    uint64_t duration_ns;
    uint32_t tag;
};

// Makes blocks 2^shift times as long, in place. Returns how many are left.
size_t tp_widen_blocks(struct tp_piece *blocks, size_t count, uint32_t shift);
