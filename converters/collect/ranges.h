// Counts the timed runs or the spans of one segment by NVTX range, into its part.
#pragma once

#include "converters/collect/part.h"
#include "converters/trace/join.h"

struct tp_range_counter;

// table is TP_TABLE_RANGES or TP_TABLE_SPANS.
struct tp_range_counter *tp_range_counter_new(struct tp_part *part, enum tp_table table);
// range may be NULL.
void tp_range_counter_add(struct tp_range_counter *counter, const struct tp_range *range,
                          uint64_t duration_ns, double weight, Tpagent__Phase phase);
// Completes the part's rows of ranges, and frees the counter.
void tp_range_counter_finish(struct tp_range_counter *counter);
