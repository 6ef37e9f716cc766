// Sums the runs of a segment's sampled steps by operator. Uses the slots of the segment's scopes. One thread
// at a time.
#pragma once

#include "converters/collect/operator_part.h"
#include "converters/trace/events.h"

struct tp_operator_collector;

// *collector starts as NULL, and stays so until a frame shows that the segment has operators.
void tp_operator_collector_frame(struct tp_operator_collector **collector, const struct tp_process *process,
                                 const Tpagent__Frame *frame);
void tp_operator_collector_execution(struct tp_operator_collector *collector, const struct tp_execution *run);
void tp_operator_collector_transfer(struct tp_operator_collector *collector,
                                    const struct tp_transfer *transfer);
// Frees the collector. NULL for NULL.
struct tp_operator_part *tp_operator_collector_end(struct tp_operator_collector *collector);
