// A folder of summaries, sorted into runs and workloads. Subfolders are read too.
#pragma once

#include "converters/compare/workload.h"

struct tp_skipped_file {
    const char *path;
    const char *reason;
    // It may hold runs, unlike a foreign file.
    bool unreadable;
};

// Empty when zeroed. Its texts are temporary.
struct tp_history {
    struct tp_names *names;
    // By name and branch, not yet matched.
    TP_ARRAY(struct tp_workload) workloads;
    // Damaged and foreign files.
    TP_ARRAY(struct tp_skipped_file) skipped;
    // What the folder holds besides.
    TP_ARRAY(const char *) summaries;
    // The reasons for which runs were accepted, by process.
    struct tp_map accepted;
    bool has_segments;
    bool has_own_segments;
};

// Warns of the files that it skips. False, after printing why, if the folder cannot be read.
bool tp_history_load(struct tp_history *history, const char *folder);
void tp_history_release(struct tp_history *history);

// Whether path is a folder, and no folder of traces. An empty one is a history that has yet to begin.
bool tp_is_history(const char *path);

bool tp_is_trunk(const char *branch);
// "train (main)".
const char *tp_workload_title(const struct tp_workload *workload);
// The workload whose level a branch goes by, or NULL. Its first run began at start_ns.
struct tp_workload *tp_parent_workload(const struct tp_history *history, const char *name, const char *branch,
                                       uint64_t start_ns);

// A workload of borrowed runs, which can be measured apart from their own. Declare it as TP_BORROWED.
#define TP_BORROWED __attribute__((cleanup(tp_return_runs)))
void tp_borrow_run(struct tp_workload *workload, const struct tp_workload_run *run);
void tp_return_runs(struct tp_workload *workload);
