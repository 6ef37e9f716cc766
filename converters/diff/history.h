// A folder of summaries, one for each run, sorted into workloads. Subfolders are read too.
#pragma once

#include "converters/diff/workload.h"

struct tp_skipped_file {
    char *path;
    char *reason;
};

struct tp_history {
    struct tp_names *names;
    // By name and branch, each matched. A run that two files hold is there once.
    struct tp_workload *workloads;
    size_t workload_count;
    // Damaged and foreign files. The caller tells the user.
    struct tp_skipped_file *skipped;
    size_t skipped_count;
};

// NULL, after printing why, if the folder cannot be read. A folder without summaries gives no workloads.
struct tp_history *tp_history_load(const char *folder);
void tp_history_free(struct tp_history *history);

// Whether path is a folder that has summaries, and is not itself a trace folder.
bool tp_is_history(const char *path);
// Whether two settled summaries hold the same run, or parts of it.
bool tp_is_same_run(const struct tp_summary *a, const struct tp_summary *b);
