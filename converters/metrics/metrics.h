// A call of `tpagent metrics` takes the first four functions, in their order. The others are parts of the
// update.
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

// steps.c. Has the process resume at its bookmarks, and leaves in its steps those that have not been counted.
void tp_find_new_steps(struct tp_trace *trace, struct tp_process *process, struct tp_counted_process *entry);
// Replaces the steps of news, which is the process's summary, with those. They then count as counted,
// and the entry's status is up to date.
void tp_sweep_new_steps(const struct tp_trace *trace, struct tp_process *process,
                        struct tp_counted_process *entry, struct tp_names *names,
                        struct tp_process_summary *news);

// no_work.c. Call once the process's steps are found, while it resumes at its bookmarks. Leaves in its steps
// the time without work that has not been counted, which then counts as counted.
void tp_keep_new_time_without_work(struct tp_process *process, struct tp_counted_process *entry);

// windows.c. Call once the process's new runs are counted, and before its bookmarks move. before has its
// counters' values of the last call.
void tp_count_windows(struct tp_trace *trace, const struct tp_process *process,
                      struct tp_counted_process *entry, const double before[TP_COUNTERS]);
