// Sorts the processes in a history's files into runs. Files may hold the same processes, as a job's summary
// and those of its nodes do, and the files of several runs may interleave in time.
#pragma once

#include "converters/profile/summary.h"

struct tp_stored_summary {
    // Settled.
    struct tp_summary summary;
    // Borrowed. For a run, that of the file which holds most of it.
    const char *path;
    // For the caller to sort runs by.
    const char *workload;
    const char *branch;
    uint64_t wall_ns;
};

typedef TP_ARRAY(struct tp_stored_summary) tp_stored_summaries;

// Takes the files' contents. The caller takes those of each run, and frees both lists.
tp_stored_summaries tp_gather_runs(tp_stored_summaries *files);

// Whether two settled summaries hold the same run, or parts of it.
bool tp_is_same_run(const struct tp_summary *a, const struct tp_summary *b);
