// Counts graph replays, each with the time from its first kernel's start to its last one's end. The runs of a
// replay may lie in two segments, so one at a segment's edge waits for the next part.
#pragma once

#include "converters/collect/part.h"

struct tp_replay {
    // Its row in TP_TABLE_GRAPHS.
    const struct tp_tally_row *graph;
    uint64_t start_ns;
    uint64_t end_ns;
    double weight;
};

void tp_replay_widen(struct tp_replay *replay, uint64_t start_ns, uint64_t end_ns);
void tp_replays_count(struct tp_part *part, const struct tp_replay *replay);
// For a replay that an earlier or later segment may hold more runs of.
void tp_replays_hold(struct tp_part *part, uint64_t correlation, const struct tp_replay *replay);
// Call after tp_part_merge.
void tp_replays_merge(struct tp_part *part, const struct tp_part *next);
// Counts those that are held. Call before tp_part_finish.
void tp_replays_settle(struct tp_part *part);
