// Unpacks a frame as tp_arena_unpack does, but several times as fast.
#pragma once

#include "converters/util/base.h"
#include "proto/trace.pb-c.h"

// NULL if it is malformed or needs more than the arena's limit. A column of launches or runs ends with the
// first row beyond TP_MAX_ROWS.
const Tpagent__Frame *tp_unpack_frame(struct tp_arena *arena, const struct tp_buffer *message);
