// A call of `tpagent metrics` takes the first four functions, in their order. The others are parts of the
// update.
#pragma once

#include "converters/metrics/state.h"
#include "converters/query/tail.h"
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
// Adds to pieces what tp_divide_new_time gives.
void tp_find_new_steps(struct tp_trace *trace, struct tp_process *process, struct tp_counted_process *entry,
                       int64_t now, struct tp_summary *pieces);
// Replaces the steps of news, which is the process's summary, with those. They then count as counted,
// and the entry's status is up to date.
void tp_sweep_new_steps(const struct tp_trace *trace, struct tp_process *process,
                        struct tp_counted_process *entry, struct tp_names *names,
                        struct tp_process_summary *news);

// no_work.c. Call once the process's steps are found, while it resumes at its bookmarks. Leaves in its steps
// the time without work that has not been counted, which then counts as counted.
void tp_keep_new_time_without_work(struct tp_process *process, struct tp_counted_process *entry,
                                   bool is_over);
// The agent holds back no mark from before that time.
uint64_t tp_marked_until_ns(const struct tp_process *process);
// For a process that had no work at that time: from then to the first sign of work in what is read.
struct tp_period tp_rest_of_the_wait(const struct tp_process *process, uint64_t since_ns);

// pieces.c. Whether nothing will follow in its trace.
bool tp_life_is_over(const struct tp_process *process, int64_t now);
// Call once the process's steps are found, while it resumes before its bookmarks. Adds to pieces a summary
// with only the job's rows, for the time whose parts have become known. That time then counts as divided.
void tp_divide_new_time(const struct tp_process *process, struct tp_counted_process *entry, int64_t now,
                        struct tp_summary *pieces);

// job_parts.c. Whether a process merely accompanies its job's others, as a server's front end does.
bool tp_is_bystander(const struct tp_counted_process *entry, const Tpagent__Header *header, bool has_worked);
// tail is of the summary that process is in. The first takes a piece, and the second a whole process, of
// which it counts the time that has not been divided yet.
void tp_count_piece(struct tp_counted_process *entry, const struct tp_tail_profile *tail,
                    const struct tp_process_summary *process);
void tp_count_rest_of_life(struct tp_counted_process *entry, const struct tp_tail_profile *tail,
                           const struct tp_process_summary *process);

// windows.c. Call once the process's new runs are counted, and before its bookmarks move. before has its
// counters' values of the last call.
void tp_count_windows(struct tp_trace *trace, const struct tp_process *process,
                      struct tp_counted_process *entry, const double before[TP_COUNTERS]);
