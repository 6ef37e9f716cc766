// Keeps a program's string literals, which may be secrets, out of summaries. Every source line enters a
// tp_names through here, from a trace or from a stored summary.
#pragma once

#include "converters/summary/names.h"

// A line of Python without its comment, with "..." for each literal and f"...{code}..." for a formatted one.
// It is empty if part of it may lie in a string that began on an earlier line, or if it is cut off in one.
// A second pass changes nothing.
const char *tp_names_source(struct tp_names *names, const char *line);

// Sets the source and its digest, for a call that has its file. A file that is not Python gives none.
void tp_set_source(struct tp_names *names, struct tp_call *call, const char *line);
