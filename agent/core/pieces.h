// Where only replays mark steps, the graph that is counted may run several times in each, as one does that
// serves all layers of a model. The other graphs then come back after the same number of its replays, again
// and again. A function of the replays given to it.
#pragma once

#include "agent/core/base.h"

enum {
    TP_PIECE_SLOTS = 256,
};

// A zeroed one has seen nothing.
struct tp_pieces {
    // Graphs that share a slot hide each other. One that is alone is enough.
    struct tp_seen_graph {
        uint64_t graph, seen_at, distance;
    } slots[TP_PIECE_SLOTS];
    // The longest distance that has repeated, and the count when it last did.
    uint64_t longest, repeated_at;
};

// count is that of the counted graph's replays so far. Returns how many of those make up a step, or 0 for
// now.
uint32_t tp_pieces_see(struct tp_pieces *pieces, uint64_t graph, uint64_t count);
