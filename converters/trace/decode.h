// Decodes a segment's frame, and checks everything about it that needs no other frame.
#pragma once

#include "converters/util/arena.h"
#include "converters/util/buffer.h"
#include "proto/trace.pb-c.h"

struct tp_frame_fault {
    char text[96];
    // The frame exceeds one of the format's limits, and is not merely malformed.
    bool beyond_limit;
};

// Resets arena and decodes into it. The result has totals, and the columns of each table have one length
// unless they are optional and empty. Returns NULL and fills fault otherwise.
const Tpagent__Frame *tp_decode_frame(struct tp_arena *arena, const struct tp_buffer *message,
                                      struct tp_frame_fault *fault);
