#pragma once

#include "converters/trace/trace.h"

// Finds the steps of each process and joins it, with one core for each, and adds it to summary. The result
// does not depend on the number of cores.
void tp_summary_add_trace(struct tp_summary *summary, struct tp_trace *trace);

// The options that leave out runs of a process, as typed, for the caller to free.
char *tp_selection_text(const struct tp_selection *selection);
