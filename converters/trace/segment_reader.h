// Reads one segment; join.h reads them all. Different threads may read segments of different processes at
// once.
#pragma once

#include "converters/trace/events.h"

// Joins everything in the segment, whatever the selection. It prints nothing and counts nothing. The
// consumer may change its functions from frame to frame: without execution and close_launch, runs are not
// joined at all.
void tp_peek_at_segment(const struct tp_segment *segment, const struct tp_consumer *consumer, void *state);

// last_launches.c, for a process that died or faulted. The first lists the launch if it is among the latest
// so far. The second copies what the list needs of the segment's entries, before they are freed.
void tp_last_launches_offer(struct tp_process *process, const struct tp_launch *launch, bool finished);
void tp_last_launches_keep(struct tp_process *process);
