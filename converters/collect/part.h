// The growing figures of one segment, or of the segments of one process so far. Memory is bounded: what finds
// no room in a table is still counted, under TP_OVERFLOW_NAME. One thread at a time.
#pragma once

#include "converters/collect/operator_part.h"
#include "converters/collect/timeline.h"
#include "converters/collect/windows.h"
#include "converters/trace/trace.h"

enum {
    // Of NVTX ranges, and of graphs.
    TP_MAX_SMALL_TABLE_ROWS = 1024,
};

struct tp_device_part {
    uint32_t index;
    // Each is indexed by whether it is steady. Until the end, a run is in only one of the two.
    struct tp_activity activities[2];
    struct tp_timeline timelines[2];
};

// A table of ranges again, with each number in their texts as '#'. It takes over when there are too many.
struct tp_folded_ranges {
    struct tp_tally table;
    bool needed;
};

struct tp_part {
    struct tp_names *names;
    struct tp_tally tables[TP_TABLES];
    struct tp_folded_ranges folded_ranges;
    struct tp_folded_ranges folded_spans;
    TP_ARRAY(struct tp_device_part *) devices;
    struct tp_windows windows;
    // NULL without operators.
    struct tp_operator_part *operators;
    // From correlation ids to struct tp_replay.
    struct tp_map held_replays;
    uint64_t untimed;
};

struct tp_part *tp_part_new(void);
void tp_part_free(struct tp_part *part);

// The row for key, whose pointers are from part->names, or a coarser row if the table is full.
struct tp_tally_row *tp_part_row(struct tp_part *part, struct tp_tally *table, struct tp_key key,
                                 Tpagent__Phase phase);
const struct tp_facts *tp_part_overflow_shape(struct tp_part *part);
const struct tp_call *tp_part_overflow_call(struct tp_part *part);
struct tp_device_part *tp_part_device(struct tp_part *part, uint32_t index);

// Adds the part of the process's next segment.
void tp_part_merge(struct tp_part *part, struct tp_part *next);
// Fills the tables, devices, errors and untimed of result, whose header and totals are set. Spends the part.
void tp_part_finish(struct tp_part *part, struct tp_names *names, struct tp_process_summary *result);
