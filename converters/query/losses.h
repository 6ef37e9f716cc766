// What a set of processes lost, and how they ended. For a process that ended,
// runs made = executions + untimed + dropped + skipped.
#pragma once

#include "converters/profile/summary.h"

struct tp_loss_totals {
    uint64_t untimed;
    uint64_t skipped;
    uint64_t unfinished;
    // The sum of the six causes below it.
    uint64_t dropped;
    uint64_t cupti;
    uint64_t overflow;
    uint64_t unreported;
    uint64_t unwritten;
    uint64_t rotated;
    uint64_t unreadable;
    // These cost no run.
    uint64_t contexts;
    uint64_t transfers;
    uint64_t spans;
    uint64_t blobs;
    uint64_t recording_ns;
    uint64_t elapsed_ns;
    size_t unclean_processes;
};

struct tp_loss_totals tp_summary_losses(const struct tp_summary *summary);
// The share of the time during which recording was on, from 0 to 1.
double tp_loss_coverage(const struct tp_loss_totals *losses);

// It exited, with any status, and its GPU reported no fault.
bool tp_process_ended_cleanly(const struct tp_process_summary *process);
// It did not end cleanly, or its status was not 0.
bool tp_process_failed(const struct tp_process_summary *process);
// Such as "process 12 on node3 (rank 1) exited with status 2", as temporary text. NULL after a clean exit
// with status 0.
const char *tp_process_trouble(const struct tp_process_summary *process);
