// Finds a process's steps and its warm-up, in a pass of its own over the trace. It looks at everything that
// the process did, whatever the selection. Different threads may work on different processes at once.
#pragma once

#include "converters/trace/contents.h"

// Fills process->steps, unless that was done before. --steady has no effect on a join without it.
void tp_find_steps(struct tp_trace *trace, struct tp_process *process);
// The same for a process that will be joined: its windows are weighed in that pass too, which saves one.
void tp_find_steps_and_weights(struct tp_trace *trace, struct tp_process *process);
// That for every process.
void tp_find_all_steps(struct tp_trace *trace);
