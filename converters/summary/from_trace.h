#pragma once

#include "converters/summary/summary.h"
#include "converters/trace/trace.h"

// Joins the trace on all cores, and adds a process to summary for each of its own. The result does not depend
// on the number of cores. It uses each process's slot.
void tp_summary_add_trace(struct tp_summary *summary, struct tp_trace *trace);

// The options that leave out runs of a process, as typed, for the caller to free.
char *tp_selection_text(const struct tp_selection *selection);
