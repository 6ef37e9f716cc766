// Gathers segment files into processes, from their first and last frames.
#pragma once

#include "converters/trace/inputs.h"

// Adds every process to trace->processes, without its run, and sets each file's process. What cannot be read
// goes to inputs->problems.
void tp_gather_processes(struct tp_trace *trace, struct tp_inputs *inputs);

void tp_process_free(struct tp_process *process);
