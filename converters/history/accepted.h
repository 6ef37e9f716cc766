// That someone accepted a run's level is a small file of its own in the history, so no summary is rewritten.
// It names one of the run's processes, and so holds when files are renamed, merged or labelled anew.
#pragma once

#include "converters/compare/workload.h"

#define TP_ACCEPTED_SUFFIX ".accepted"

// Returns the file's path, or NULL after printing why it cannot be written. The run must be sound.
const char *tp_write_acceptance(const char *folder, const struct tp_workload_run *run, const char *reason);
// Adds a file's reason to reasons, by process. Returns NULL, or what is wrong with the file.
const char *tp_read_acceptance(struct tp_map *reasons, const char *path);
// NULL if the run was not accepted.
const char *tp_accepted_reason(const struct tp_map *reasons, const struct tp_summary *run);
