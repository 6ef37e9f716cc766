// Counts the timed runs of one segment by NVTX range, into its part. Uses the slots of the segment's ranges.
#pragma once

#include "converters/summary/part.h"
#include "converters/trace/join.h"

struct tp_range_counter;

struct tp_range_counter *tp_range_counter_new(struct tp_part *part);
void tp_range_counter_add(struct tp_range_counter *counter, const struct tp_execution *execution,
                          Tpagent__Phase phase);
// Completes the part's rows of ranges, and frees the counter.
void tp_range_counter_finish(struct tp_range_counter *counter);
