// A call of `tpagent metrics` takes these four stages, in this order.
#pragma once

#include "converters/metrics/state.h"
#include "converters/trace/trace.h"

// A missing file leaves the state empty, and so does a damaged one, with a warning.
void tp_metrics_state_load(struct tp_metrics_state *state, const char *path);
// Counts what is new in the trace and its summaries, and ages the state. A summary that cannot be read is
// skipped with a warning, and counted in trace->damaged.
void tp_metrics_update(struct tp_metrics_state *state, struct tp_trace *trace, int64_t now);
// In Prometheus's text format. skipped counts the files and frames that this call could not read.
void tp_metrics_write(const struct tp_metrics_state *state, uint64_t skipped, int64_t now,
                      struct tp_buffer *out);
// Prints the cause and returns false on failure.
bool tp_metrics_state_save(const struct tp_metrics_state *state, const char *path);
