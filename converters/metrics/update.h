#pragma once

#include "converters/metrics/state.h"
#include "converters/trace/trace.h"

// Counts what is new in the trace and its summaries, and ages the state. A summary that cannot be read is
// skipped with a warning, and counted in trace->damaged.
void tp_metrics_update(struct tp_metrics_state *state, struct tp_trace *trace, int64_t now);
