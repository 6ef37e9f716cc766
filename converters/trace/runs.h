// Groups processes into runs, and keeps the runs that the selection asks for.
#pragma once

#include "converters/trace/inputs.h"

// Fills trace->runs and sets the run of each process in them. The other processes keep a NULL run.
// Says what it skipped. flags are TP_TRACE_*.
void tp_choose_runs(struct tp_trace *trace, const struct tp_inputs *inputs, unsigned flags);
