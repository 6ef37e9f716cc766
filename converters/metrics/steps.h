// Counts each step of a growing trace once. A step can be longer than the time between two calls, and it
// takes several to find them, so each call looks for steps from some way before its bookmarks.
#pragma once

#include "converters/metrics/state.h"
#include "converters/trace/contents.h"

// The segments' resume_at must be set. Leaves in process->steps those that have not been counted.
void tp_find_new_steps(struct tp_trace *trace, struct tp_process *process, struct tp_counted_process *entry);
// Replaces the steps of news, which is the process's summary, with those. They then count as counted,
// and the entry's status is up to date.
void tp_account_for_new_steps(const struct tp_trace *trace, struct tp_process *process,
                              struct tp_counted_process *entry, struct tp_names *names,
                              struct tp_process_summary *news);
