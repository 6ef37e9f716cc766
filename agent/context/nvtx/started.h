// The start/end ranges that are open. They belong to the process, and any thread may start or end one.
#pragma once

#include "agent/context/nvtx/range_list.h"

struct tp_started_range {
    struct tp_range_name name;
    struct tp_range_start start;
    uint32_t thread;
};

// Returns the range's id. A range that cannot be kept is counted as lost.
uint64_t tp_started_add(struct tp_started_range range);
// Removes the range and copies it, with its text in the buffer. False if the id is not open.
bool tp_started_remove(uint64_t id, struct tp_started_range *range, char text[TP_MAX_RANGE_TEXT_BYTES]);

// Brings a thread's copy of the open ranges up to date, and returns whether it changed. Ranges of one name
// appear once. version starts at 0.
bool tp_started_refresh(struct tp_range_list *copy, uint64_t *version);
