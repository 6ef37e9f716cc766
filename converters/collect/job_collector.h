// Gathers the JobPart of one process, segment after segment, in bounded memory. It uses no slots. One thread
// at a time.
#pragma once

#include "converters/trace/events.h"

struct tp_job_collector;

// The process's steps must have been sought.
struct tp_job_collector *tp_job_collector_new(const struct tp_process *process);
// These are as in struct tp_consumer.
void tp_job_collector_frame(struct tp_job_collector *collector, const Tpagent__Frame *frame);
void tp_job_collector_collective(struct tp_job_collector *collector, const struct tp_collective *operation);
void tp_job_collector_stall(struct tp_job_collector *collector, const Tpagent__Stall *stall,
                            struct tp_stack *const *stacks, struct tp_site *const *sites);
void tp_job_collector_end_segment(struct tp_job_collector *collector);
// Frees the collector. The result is NULL if there is nothing to keep, and otherwise lives in memory.
Tpagent__JobPart *tp_job_collector_finish(struct tp_job_collector *collector, struct tp_arena *memory);
