// The one join: streams the selected kernel runs of a trace, each with its launch and context, to a consumer.
// Memory is bounded by one segment's dictionary and open launches. Damage costs only its frame, with a
// warning.
// A trace may be joined more than once, and warns only the first time.
#pragma once

#include "converters/trace/events.h"
#include "converters/trace/trace.h"

// Process by process and segment by segment, on the calling thread.
void tp_join(struct tp_trace *trace, const struct tp_consumer *consumer, void *state);

// The same for one process, without progress. Different threads may join different processes at once.
void tp_join_process(struct tp_trace *trace, struct tp_process *process, const struct tp_consumer *consumer,
                     void *state);

// How many threads are worth using: at least 1, and at most the cores or the segments.
size_t tp_join_thread_count(const struct tp_trace *trace);

// On one thread for each state. Segments are started in tp_join's order, so each state sees them in that
// order, but those of one process may go to different states.
void tp_join_parallel(struct tp_trace *trace, const struct tp_consumer *consumer, void *const *states,
                      size_t state_count);
