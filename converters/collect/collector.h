// Sums the events of one segment into a part. A repeated launch costs one look into a small cache.
#pragma once

#include "converters/collect/part.h"
#include "converters/trace/join.h"

struct tp_collector;

struct tp_collector *tp_collector_new(void);
void tp_collector_free(struct tp_collector *collector);

void tp_collector_begin(struct tp_collector *collector, const struct tp_process *process);
void tp_collector_frame(struct tp_collector *collector, const Tpagent__Frame *frame);
void tp_collector_execution(struct tp_collector *collector, const struct tp_execution *execution);
// For a launch whose slot is set, which makes it a replay with a timed run.
void tp_collector_close_launch(struct tp_collector *collector, struct tp_launch *launch,
                               enum tp_launch_outcome outcome);
void tp_collector_transfer(struct tp_collector *collector, const struct tp_transfer *transfer);
void tp_collector_span(struct tp_collector *collector, const struct tp_span *span);
// Call while the segment's entries still live. The caller frees the part.
struct tp_part *tp_collector_end(struct tp_collector *collector);
