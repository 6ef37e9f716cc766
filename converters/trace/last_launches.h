// Finds the last launches of a process that died or faulted.
#pragma once

#include "converters/trace/open_launches.h"

// Whether the segment may hold launches that its process must keep.
bool tp_needs_last_launches(const struct tp_segment *segment);
// Lists the launch if it is among the latest so far. The list then points into the segment's entries.
void tp_last_launches_offer(struct tp_process *process, const struct tp_open_launch *open);
// Copies what the list needs of those entries, before they are freed.
void tp_last_launches_keep(struct tp_process *process);
