// The runs of one workload, made comparable. workload.c sums each run's kernels, matching.c follows them from
// run to run across recompilations, and run_steps.c puts all runs on one scale.
#pragma once

#include "converters/compare/run_job.h"
#include "converters/compare/run_times.h"
#include "converters/knowledge/short_names.h"
#include "converters/profile/gpu_state.h"

// Stands for all kernels but communication kernels, where a track's index is expected.
#define TP_ALL_KERNELS SIZE_MAX
// Stands for the step, where the dashboard expects a track.
#define TP_STEP (SIZE_MAX - 1)
#define TP_MAX_BASELINE_RUNS 10
// Fewer values say next to nothing of their own spread, be they a kernel's runs or a history's.
#define TP_FEWEST_FOR_SPREAD 4

enum tp_judge {
    TP_JUDGE_STEP,
    TP_JUDGE_KERNELS,
    TP_JUDGE_JOB,
};

enum {
    TP_JUDGES = TP_JUDGE_JOB + 1,
};

// One kernel in one run. All zero where it did not run.
struct tp_kernel_figures {
    const char *name;
    size_t track;
    // These are its runs beside the main loop, in a workload that is by_loop.
    bool beside;
    // Per unit of work. Both are estimates if the run had a budget. time_ns has its outliers clipped.
    double count;
    double time_ns;
    double per_run_ns;
    // The standard errors of per_run_ns and of count, as fractions of them.
    double per_run_error;
    double count_error;
    // The count with warm-up included. Beside the main loop, the steady count of the whole run, undivided.
    double whole_count;
    // Of the row that took the most time.
    struct tp_key top;
};

// Not filled where kernels alone are judged. The rest is zero unless the profile has steps.
struct tp_run_steps {
    struct tp_step_profile profile;
    struct tp_run_times times;
    // How many steps of a process the steady kernel rows hold, summed over the processes.
    double covered;
    // The same for the rows of the main loop alone. 0 where the runs are not compared by those.
    double main_covered;
    // Turns a step's figures into those for the work that a step of the newest run does. Mostly 1.
    double scale;
    // For a step of one process, on that scale. A replay is one launch.
    double launches;
    double replays;
    double graph_runs;
    // NAN where operators were not recorded.
    double compiled_regions;
};

struct tp_workload_run {
    struct tp_summary summary;
    const char *path;
    // Why someone accepted its level, or NULL. Only a history sets it.
    const char *accepted;
    uint64_t wall_ns;
    // From labels and headers. Empty when unknown.
    const char *commit;
    const char *gpu_model;
    struct tp_gpu_state gpu_state;
    // The work label, or 1.
    double work;
    bool has_work;
    // How many units of work its kernels' rows hold. The unit is the label's, and without one the steps of
    // the newest run, or with per_step one step.
    double units;
    // They are counted in whole steps.
    bool in_steps;
    struct tp_run_steps steps;
    // Not filled where kernels alone are judged.
    struct tp_run_job job;
    // Why it can neither pass, fail nor enter a baseline, or NULL. With failed, the run itself went wrong;
    // without, its recording did.
    const char *problem;
    bool failed;
    // Those that ran, by rising track.
    TP_ARRAY(struct tp_kernel_figures) kernels;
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
    bool beside;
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
    // What it was measured for.
    enum tp_judge judge;
    // The kernels' figures are for one step.
    bool per_step;
    // A kernel's runs outside the main loop's steps are a track of their own.
    bool by_loop;
    // Set before adding runs whose ranks were selected, so that the others do not count as missing.
    bool partial_ranks;
};

// The name and branch of the workload that a summary belongs to. They belong to its names.
void tp_summary_workload(const struct tp_summary *summary, const char **name, const char **branch);
// When its first process started, or else when it was declared failed.
uint64_t tp_summary_wall_ns(const struct tp_summary *summary);

// Takes the summary's contents and leaves it empty. All runs must share one tp_names. Borrows path.
void tp_workload_add_run(struct tp_workload *workload, struct tp_summary *summary, const char *path);
// Call once after adding, with the runs in order. Fills tracks, phases and each run's figures. per_step is
// granted if every sound run has steps and no work label.
void tp_workload_measure(struct tp_workload *workload, enum tp_judge judge, bool per_step);
// Two of its parts, after which the figures are still sums.
void tp_sum_kernels(struct tp_workload *workload);
void tp_match_kernels(struct tp_workload *workload);
void tp_workload_release(struct tp_workload *workload);
// The names that shortened ones must be told apart from, for the caller to free.
struct tp_kernel_set *tp_workload_kernel_names(const struct tp_workload *workload);

// Never NULL.
const struct tp_kernel_figures *tp_run_figures(const struct tp_workload_run *run, size_t track);
// The kernel's rows in the workload's phases, and all their durations. The caller releases both.
struct tp_table tp_track_rows(const struct tp_workload_run *run, size_t track);
struct tp_stats tp_track_stats(const struct tp_workload_run *run, size_t track);

enum tp_row_unit {
    TP_PER_UNIT_OF_WORK,
    // One step of one process, on the workload's scale.
    TP_PER_STEP,
    // The same, with its share of what ran beside the main loop.
    TP_PER_STEP_WITH_THE_REST,
};

// Sums the rows of one of the run's processes, or with NULL of all. The caller releases them.
struct tp_table tp_scaled_rows(const struct tp_workload_run *run, const struct tp_process_summary *only,
                               enum tp_breakdown breakdown, uint64_t dimensions, unsigned stages,
                               enum tp_row_unit unit);
// Fills order with the entries that either run's ledger has, by falling size of change. Returns their number.
size_t tp_entries_by_change(const struct tp_workload_run *before, const struct tp_workload_run *after,
                            enum tp_entry order[TP_ENTRIES]);

// Of the leading process, with warm-up.
double tp_all_steps(const struct tp_workload_run *run);

// These three are on the workload's scale. The first is how many steps the steady kernel rows hold.
static inline double tp_covered_steps(const struct tp_workload_run *run)
{
    return run->steps.covered / run->steps.scale;
}

static inline double tp_step_ns(const struct tp_workload_run *run)
{
    return run->steps.profile.mean_ns * run->steps.scale;
}

static inline double tp_entry_ns(const struct tp_workload_run *run, enum tp_entry entry)
{
    return run->steps.profile.ns[entry] * run->steps.scale;
}

// Indices into tp_workload.runs, oldest first. Figures are medians over them.
struct tp_run_set {
    const size_t *indices;
    size_t count;
};

static inline size_t tp_newest_of(struct tp_run_set runs)
{
    return runs.indices[runs.count - 1];
}

typedef TP_ARRAY(size_t) tp_track_list;

// Both are about the runs and one other. The caller frees the tracks, which are in rising order.
bool tp_all_have_steps(const struct tp_workload *workload, struct tp_run_set runs, size_t other);
tp_track_list tp_tracks_in(const struct tp_workload *workload, struct tp_run_set runs, size_t other);
