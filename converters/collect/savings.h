// What a step would gain without each of its larger costs. A tape keeps the moves of a GPU, or beyond its
// size evenly spaced reels of them, and is replayed once for each fix. Empty when zeroed. One thread at a
// time.
#pragma once

#include "converters/collect/cause_index.h"
#include "converters/collect/replay.h"
#include "converters/trace/steps.h"

struct tp_tape {
    // Of the open stretch, which the caller sets: its kind of step, and for how many steps it stands. That is
    // 0 if it is in no ledger.
    uint8_t kind;
    uint32_t weight;
    // By cause: the time of its moves in all steps of the ledger, taped or not.
    TP_ARRAY(double) ns;
    TP_ARRAY(struct tp_reel { TP_ARRAY(struct tp_move) moves; }) reels;
    // One reel in 2^thinning is kept.
    unsigned thinning;
    uint64_t reel_number;
    size_t reel_moves;
    // Without the times of launch calls, a host that waits for room in the driver's queue looks busy.
    bool has_calls;
};

void tp_tape_add(struct tp_tape *tape, const struct tp_move *move);
// Adds TP_SAVING_ROWS for the GPU's TP_LEDGER_ROWS. owners has the device and the kind, for each kind of
// step. Call it within tp_own_ways_in_of, so that the rows do not depend on other inputs.
void tp_store_savings(const struct tp_tape *tape, const struct tp_cause_index *causes,
                      const struct tp_key *owners, size_t kinds, struct tp_table tables[TP_BREAKDOWNS]);
void tp_tape_release(struct tp_tape *tape);
