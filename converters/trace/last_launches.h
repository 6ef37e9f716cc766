// Finds the last launches of a process that died or faulted.
#pragma once

#include "converters/trace/open_launches.h"

// The latest launches of one segment, oldest first. Empty when zeroed.
struct tp_latest {
    struct tp_open_launch launches[TP_LAST_LAUNCHES];
    size_t count;
};

// Whether the segment may hold launches that its process must keep.
bool tp_needs_last_launches(const struct tp_segment *segment);

void tp_latest_offer(struct tp_latest *latest, const struct tp_open_launch *launch);

// Copies those that are among the process's last into it. Callable from any thread.
void tp_latest_keep(const struct tp_latest *latest, struct tp_process *process);
