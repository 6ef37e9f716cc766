// Rows by NVTX range. Once there are too many, each number in their texts becomes '#', in the earlier rows
// too. Empty when zeroed. One thread at a time.
#pragma once

#include "converters/collect/loop_parts.h"

struct tp_known_range {
    const struct tp_call *call;
    const struct tp_call *folded;
    // The position plus 1 of its row for each part of the loop, or 0.
    uint32_t rows[TP_LOOP_PARTS];
    // One of them has its name, so the others get it too, and its total stays whole.
    bool is_named;
};

struct tp_range_rows {
    struct tp_table table;
    bool is_folded;
    // From an outer range and a text.
    struct tp_map known;
    struct tp_known_range outside;
    struct tp_known_range overflow;
    // By the ids of the segment's ranges. The caller empties it when that ends.
    TP_ARRAY(struct tp_known_range *) by_id;
    struct tp_buffer scratch;
};

// range may be NULL. The address holds until the next call.
struct tp_row *tp_range_row(struct tp_range_rows *rows, struct tp_names *names, const struct tp_range *range,
                            const struct tp_loop_part *part);
// Moves the rows of runs and of spans to tables, and releases both.
void tp_finish_ranges(struct tp_range_rows *ranges, struct tp_range_rows *spans, struct tp_names *names,
                      struct tp_table tables[TP_BREAKDOWNS]);
