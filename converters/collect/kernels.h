// Sums a process's kernel runs by kernel, by NVTX range and by graph, segment after segment. Memory is
// bounded: what finds no room is still counted, under TP_OVERFLOW_NAME. It uses the slots of stacks,
// arguments and launches. One thread at a time.
#pragma once

#include "converters/collect/ranges.h"
#include "converters/collect/replays.h"
#include "converters/collect/variances.h"
#include "converters/trace/join.h"

enum {
    TP_ROW_CACHE_BITS = 12,
};

// A repeated launch costs one look at these.
struct tp_cached_kernel_row {
    const struct tp_geometry *geometry;
    const struct tp_site *site;
    uint64_t layout_and_part;
    struct tp_window_sums *window_sums;
    size_t position;
};

// Which of a row's scalar arguments have never varied.
struct tp_scalar_watch {
    // Over the earlier segments, if the row had runs in any.
    const struct tp_facts *common;
    bool has_earlier;
    // For the current segment, once is_open.
    bool is_open;
    const struct tp_kernel *kernel;
    const struct tp_arguments *first;
    const struct tp_arguments *last;
    uint64_t unvaried;
};

// Set the first two fields, and zero the rest.
struct tp_kernel_collector {
    const struct tp_process *process;
    struct tp_names *names;
    struct tp_table rows;
    // One for each row.
    TP_ARRAY(struct tp_scalar_watch) scalars;
    struct tp_range_rows ranges;
    struct tp_range_rows spans;
    struct tp_graph_rows graphs;
    struct tp_variances variances;
    struct tp_map ir_digests;

    // For the current segment.
    struct tp_map builds;
    struct tp_map shapes;
    struct tp_cached_kernel_row cache[1 << TP_ROW_CACHE_BITS];
};

// For a timed run. Returns the position of its row.
size_t tp_collect_run(struct tp_kernel_collector *collector, const struct tp_execution *run,
                      const struct tp_loop_part *part);
// Call while the segment's entries still live.
void tp_kernel_collector_end_segment(struct tp_kernel_collector *collector);
// Moves its rows to tables, and releases it.
void tp_kernel_collector_finish(struct tp_kernel_collector *collector, struct tp_table tables[TP_BREAKDOWNS]);
