// The runs of one workload, with each kernel followed from run to run across recompilations.
#pragma once

#include "converters/diff/matching.h"

// Stands for all kernels but communication kernels, where a track's index is expected.
#define TP_ALL_KERNELS SIZE_MAX
#define TP_MAX_BASELINE_RUNS 10

struct tp_workload_run {
    struct tp_summary summary;
    char *path;
    uint64_t wall_ns;
    // From labels and headers. Empty when unknown.
    const char *commit;
    const char *gpu_model;
    // The work label, or 1.
    double work;
    bool has_work;
    // Why it can neither pass, fail nor enter a baseline, or NULL. With failed, the run itself went wrong;
    // without, its recording did.
    char *problem;
    bool failed;
    // Indexed by track, and as long as the workload has tracks.
    struct tp_kernel_figures *kernels;
    struct tp_kernel_figures total;
    // The time of the largest kernel in total.
    double top_time_ns;
};

struct tp_track {
    // As in the newest run that has it.
    const char *name;
    bool communication;
};

struct tp_workload {
    // The workload label, else the command; the branch label, else empty.
    const char *name;
    const char *branch;
    // Oldest first.
    struct tp_workload_run *runs;
    size_t run_count;
    size_t run_capacity;
    struct tp_track *tracks;
    size_t track_count;
    // The TP_IN_* phases that the figures cover: steady, and warm-up too if a recent run did next to nothing
    // after it.
    unsigned phases;
    // Set before adding runs whose ranks were selected, so that the others do not count as missing.
    bool partial_ranks;
};

// The name and branch of the workload that a summary belongs to. They belong to its names.
void tp_summary_workload(const struct tp_summary *summary, const char **name, const char **branch);
// When its first process started, or else when it was declared failed.
uint64_t tp_summary_wall_ns(const struct tp_summary *summary);

// Takes the summary's contents and leaves it empty. All runs must share one tp_names.
void tp_workload_add_run(struct tp_workload *workload, struct tp_summary *summary, const char *path);
// Call once after adding, with the runs in order. Fills tracks, phases and each run's figures.
void tp_workload_match(struct tp_workload *workload);
void tp_workload_release(struct tp_workload *workload);

static inline const struct tp_kernel_figures *tp_run_figures(const struct tp_workload_run *run, size_t track)
{
    return track == TP_ALL_KERNELS ? &run->total : &run->kernels[track];
}
