// Rows by graph: of the runs inside replays, and of whole replays. Empty when zeroed. It uses the slots of
// launches. One thread at a time.
#pragma once

#include "converters/collect/loop_parts.h"

struct tp_graph_rows {
    struct tp_table runs;
    struct tp_table replays;
    // The runs of a replay may lie in many segments. By correlation id, these are the replays that were open
    // at the end of the last segment, and at the end of this one.
    struct tp_map carried;
    struct tp_map open;
    // What the last run had, and the position plus 1 of its row.
    uint32_t last_graph;
    const struct tp_call *last_stack;
    const struct tp_loop_part *last_part;
    size_t last_row;
};

// stack is that of the replay.
void tp_collect_graph_run(struct tp_graph_rows *rows, struct tp_names *names, const struct tp_execution *run,
                          const struct tp_call *stack, const struct tp_loop_part *part);
// For a launch that is carried, or whose slot is set, which makes it a replay with a timed run.
void tp_collect_replay(struct tp_graph_rows *rows, struct tp_launch *launch, enum tp_launch_outcome outcome);
void tp_graph_rows_end_segment(struct tp_graph_rows *rows);
