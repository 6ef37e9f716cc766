// Under TPAGENT_EVERY, works out how many runs of the program each recorded one stands for.
#pragma once

#include "converters/trace/events.h"

// Reads the process once, whatever the selection, and sets its weights. Does nothing in another mode, or a
// second time.
void tp_weigh_windows(struct tp_process *process);
void tp_weigh_all_windows(struct tp_trace *trace);

// The same within another pass that peeks at the whole process, and hands tp_weighing its events. Begin
// returns that consumer's state, or NULL if there is nothing to do. End frees it.
extern const struct tp_consumer tp_weighing;
struct tp_life *tp_weighing_begin(const struct tp_process *process);
void tp_weighing_end(struct tp_life *life, struct tp_process *process);
