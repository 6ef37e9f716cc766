// Sums the runs of a process's sampled steps by operator, segment after segment. Memory is bounded: the least
// rows give up parts of their keys. It uses the slots of scopes. One thread at a time.
#pragma once

#include "converters/trace/events.h"

struct tp_operator_collector;

struct tp_operator_collector *tp_operator_collector_new(const struct tp_process *process);
// Returns whether the segment has operators so far. Until it has, the next two need not be called.
bool tp_collect_operator_frame(struct tp_operator_collector *collector, const Tpagent__Frame *frame);
void tp_collect_operator_run(struct tp_operator_collector *collector, const struct tp_execution *run);
void tp_collect_operator_transfer(struct tp_operator_collector *collector,
                                  const struct tp_transfer *transfer);
void tp_operator_collector_end_segment(struct tp_operator_collector *collector);
// Fills the process's operators and regions with pointers from names, and frees the collector.
void tp_operator_collector_finish(struct tp_operator_collector *collector, struct tp_names *names,
                                  struct tp_process_summary *result);
