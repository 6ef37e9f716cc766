// The one join: streams the selected kernel runs of a trace, each with its launch and context, to a consumer.
// Memory is bounded by one segment's dictionary and open launches. Damage costs only its frame, with a
// warning. A trace may be joined more than once, and warns only the first time.
#pragma once

#include "converters/trace/events.h"
#include "converters/trace/trace.h"

// Process by process and segment by segment, on the calling thread.
void tp_join(struct tp_trace *trace, const struct tp_consumer *consumer, void *state);

// The same for one process, without progress. Different threads may join different processes at once.
void tp_join_process(struct tp_trace *trace, struct tp_process *process, const struct tp_consumer *consumer,
                     void *state);

// Under TPAGENT_EVERY, a join first has weighing.c work out how many runs each recorded one stands for. This
// reads the process once, whatever the selection. It does nothing in another mode, or a second time.
void tp_weigh_windows(struct tp_process *process);

// The same within another pass that peeks at the whole process, and hands tp_weighing its events. Begin
// returns that consumer's state, or NULL if there is nothing to do. End frees it.
extern const struct tp_consumer tp_weighing;
struct tp_life *tp_weighing_begin(const struct tp_process *process);
void tp_weighing_end(struct tp_life *life, struct tp_process *process);
