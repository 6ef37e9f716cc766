// Under TPAGENT_EVERY, works out how many runs of the program each recorded one stands for.
#pragma once

#include "converters/trace/contents.h"

// Reads the process once, whatever the selection, and sets its weights. Does nothing in another mode, or a
// second time.
void tp_weigh_windows(struct tp_process *process);
void tp_weigh_all_windows(struct tp_trace *trace);
