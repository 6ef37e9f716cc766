// Reads a command's INPUT operands, traces and summaries alike, into one summary.
#pragma once

#include "converters/trace/contents.h"

// flags are TP_TRACE_*. Settles the summary. Prints the cause and returns false if an input cannot be read
// whole or nothing is selected.
bool tp_summary_load(struct tp_summary *summary, const char *const *paths, size_t count,
                     const struct tp_selection *selection, unsigned flags);

// The same for inputs that were opened with TP_TRACE_SUMMARIES.
bool tp_summary_load_opened(struct tp_summary *summary, struct tp_trace *trace, unsigned flags);

// Drops from a settled summary what the selection leaves out. Prints why and returns false if that takes a
// trace.
bool tp_summary_select(struct tp_summary *summary, const struct tp_selection *selection);
// Keeps only the steps of that kind, as the main loop, and what ran in them. Busy time and collectives go.
// Prints the cause and returns false if there are none.
bool tp_summary_keep_kind(struct tp_summary *summary, const char *name);
