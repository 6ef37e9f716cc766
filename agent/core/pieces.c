#include "agent/core/pieces.h"

enum {
    // More than any model has layers. A longer round is a loop around the steps, and too much for a window.
    MOST_PIECES = 256,
};

uint32_t tp_pieces_see(struct tp_pieces *pieces, uint64_t graph, uint64_t count)
{
    struct tp_seen_graph *slot = &pieces->slots[tp_mix(graph, 0) % TP_PIECE_SLOTS];
    uint64_t distance = slot->graph == graph ? count - slot->seen_at : 0;
    if (count > pieces->repeated_at + 2 * pieces->longest)
        pieces->longest = 0;
    if (distance == slot->distance && distance >= pieces->longest && distance <= MOST_PIECES) {
        pieces->longest = distance;
        pieces->repeated_at = count;
    }
    *slot = (struct tp_seen_graph){graph, count, distance};
    return (uint32_t)pieces->longest;
}
