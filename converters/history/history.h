// A folder of summaries, sorted into runs and workloads. Subfolders are read too.
#pragma once

#include "converters/compare/workload.h"

struct tp_skipped_file {
    const char *path;
    const char *reason;
    // It may hold runs, unlike a foreign file.
    bool unreadable;
};

struct tp_history {
    struct tp_names *names;
    // By name and branch, not yet matched.
    struct tp_workload *workloads;
    size_t workload_count;
    // Damaged and foreign files. The caller tells the user.
    struct tp_skipped_file *skipped;
    size_t skipped_count;
};

// NULL, after printing why, if the folder cannot be read. A folder without summaries gives no workloads.
struct tp_history *tp_history_load(const char *folder);
void tp_history_free(struct tp_history *history);

// Whether path is a folder, and no folder of traces. An empty one is a history that has yet to begin.
bool tp_is_history(const char *path);
