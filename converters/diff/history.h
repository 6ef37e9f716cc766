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
