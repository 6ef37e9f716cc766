// The runs of one workload, with each kernel followed from run to run across recompilations.
#pragma once

#include "converters/compare/matching.h"
#include "converters/knowledge/short_names.h"
#include "converters/profile/gpu_state.h"
#include "converters/query/step_profile.h"

// Stands for all kernels but communication kernels, where a track's index is expected.
#define TP_ALL_KERNELS SIZE_MAX
// Stands for the step, where the dashboard expects a track.
#define TP_STEP (SIZE_MAX - 1)
#define TP_MAX_BASELINE_RUNS 10

// Filled by tp_measure_steps. The rest is zero unless the profile has steps.
struct tp_run_steps {
    struct tp_step_profile profile;
    // How many steps of a process the steady kernel rows hold, summed over the processes.
    double covered;
    // Turns a step's figures into those for the work that a step of the newest run does. Mostly 1.
    double scale;
    // For a step of one process, on that scale. A replay is one launch.
    double launches;
    double replays;
    // NAN where operators were not recorded.
    double compiled_regions;
};

struct tp_workload_run {
    struct tp_summary summary;
    const char *path;
    uint64_t wall_ns;
    // From labels and headers. Empty when unknown.
    const char *commit;
    const char *gpu_model;
    struct tp_gpu_state gpu_state;
    // The work label, or 1.
    double work;
    bool has_work;
    // What the kernels' figures were divided by: the work, or without a label the steps over the newest
    // run's.
    double divisor;
    struct tp_run_steps steps;
    // Why it can neither pass, fail nor enter a baseline, or NULL. With failed, the run itself went wrong;
    // without, its recording did.
    const char *problem;
    bool failed;
    // Those that ran, by rising track.
    struct tp_kernel_figures *kernels;
    size_t kernel_count;
    // Finds a kernel's rows in the summary, where a long history's stay packed.
    TP_ARRAY(struct tp_kernel_row) rows;
    struct tp_kernel_figures total;
    // The time of the largest kernel in total.
    double top_time_ns;
};

struct tp_track {
    // As in the newest run that has it.
    const char *name;
    bool communication;
    // The first and last run that have it.
    size_t first_run;
    size_t last_run;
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
    // The kernels' figures are for one step.
    bool per_step;
    // Set before adding runs whose ranks were selected, so that the others do not count as missing.
    bool partial_ranks;
};

// The name and branch of the workload that a summary belongs to. They belong to its names.
void tp_summary_workload(const struct tp_summary *summary, const char **name, const char **branch);
// When its first process started, or else when it was declared failed.
uint64_t tp_summary_wall_ns(const struct tp_summary *summary);

// Takes the summary's contents and leaves it empty. All runs must share one tp_names. Borrows path.
void tp_workload_add_run(struct tp_workload *workload, struct tp_summary *summary, const char *path);
// Call once after adding, with the runs in order. Fills tracks, phases and each run's figures.
void tp_workload_match(struct tp_workload *workload);
void tp_workload_release(struct tp_workload *workload);
// The names that shortened ones must be told apart from, for the caller to free.
struct tp_kernel_set *tp_workload_kernel_names(const struct tp_workload *workload);

// Never NULL.
const struct tp_kernel_figures *tp_run_figures(const struct tp_workload_run *run, size_t track);
// The kernel's rows in the workload's phases, and all their durations. The caller releases both.
struct tp_table tp_track_rows(const struct tp_workload_run *run, size_t track);
struct tp_stats tp_track_stats(const struct tp_workload_run *run, size_t track);

// Indices into tp_workload.runs, oldest first. Figures are medians over them.
struct tp_run_set {
    const size_t *indices;
    size_t count;
};

// These two are about the runs and one other.
bool tp_all_have_steps(const struct tp_workload *workload, struct tp_run_set runs, size_t other);

struct tp_track_list {
    TP_ARRAY(size_t) tracks;
};

// Those that any of them has, in rising order. Declare it TP_FREED.
struct tp_track_list tp_tracks_in(const struct tp_workload *workload, struct tp_run_set runs, size_t other);
