// Summaries as .tps files.
#pragma once

#include "converters/profile/summary.h"

// Adds the file's processes and failures to summary, which then needs settling. A file counts whole or not at
// all: returns NULL, or why it was refused, for the caller to free. Prints nothing.
char *tp_summary_read(struct tp_summary *summary, const char *path);

// summary must be settled. Prints the cause and returns false on failure.
bool tp_summary_write(const struct tp_summary *summary, const char *path);
