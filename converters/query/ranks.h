// Figures for each rank's GPU, with stragglers and missing ranks. The result points into the summary.
#pragma once

#include "converters/query/lateness.h"

// One GPU of one rank of one run. Processes without a rank each have their own.
struct tp_rank {
    // The first of its processes, which gives run, rank and host.
    const struct tp_process_summary *process;
    size_t process_count;
    // Empty when unknown.
    const char *gpu_uuid;
    const char *gpu_model;
    struct tp_activity activity;
    // Its kernel time outside communication kernels.
    uint64_t compute_ns;
    // Compute time after warm-up and in all, scaled up where it was recorded in windows.
    double estimated_ns[2];
    // Its compute time against the median of its run's ranks: 0.2 is 20% more.
    double excess;
    // It is late by tp_is_late.
    bool straggler;
    // That of a process of it that has communication in its steps, or NULL.
    const struct tp_member *member;
    // The same, if it is the ledgers that show it to be late.
    const struct tp_member *late;
    bool ended_cleanly;
};

// Ranks first to last of a run, which the launcher announced and no process has.
struct tp_missing_ranks {
    const char *run;
    uint32_t first;
    uint32_t last;
};

struct tp_ranks {
    // By run, rank and GPU.
    TP_ARRAY(struct tp_rank);
    TP_ARRAY(struct tp_missing_ranks) missing;
    struct tp_lateness lateness;
};

struct tp_ranks tp_summary_ranks(const struct tp_summary *summary, bool steady);
void tp_ranks_release(struct tp_ranks *ranks);
