// Compares runs of a workload: what changed, by how much, whether that is beyond noise, and why.
#pragma once

#include "converters/diff/causes.h"

#define TP_DEFAULT_THRESHOLD 0.05

// The usual value of a figure, and how far from it a run may be by chance, as a fraction of it.
struct tp_band {
    double center;
    double noise;
};

// For a track's time per unit of work. It is never narrower than what separates two processes on one GPU.
struct tp_band tp_track_band(const struct tp_workload *workload, size_t track, struct tp_run_set runs);

enum tp_change_kind {
    TP_CHANGE_NONE,
    TP_CHANGE_SLOWER,
    TP_CHANGE_FASTER,
    TP_CHANGE_NEW,
    TP_CHANGE_VANISHED,
};

struct tp_change {
    size_t track;
    enum tp_change_kind kind;
    // Times and counts are per unit of work. A name is NULL on the side where the kernel did not run.
    struct tp_kernel_figures before;
    struct tp_kernel_figures after;
    // The change in time, and the parts of it that come from the time per run and from the number of runs.
    double effect_ns;
    double per_run_effect_ns;
    double count_effect_ns;
    // As fractions of before.time_ns. Both are 0 for a new kernel.
    double relative;
    double noise;
    // Which of the two moved beyond its own noise.
    bool per_run_changed;
    bool count_changed;
    // It fails the threshold.
    bool regression;
    // The user's own line that launches it, or NULL.
    const struct tp_call *line;
    // Where its line lost one kernel and gained one, the other of the two. Else NULL.
    const char *counterpart;
    // Between the last run of each side.
    struct tp_causes causes;
};

enum tp_verdict {
    TP_VERDICT_PASS,
    TP_VERDICT_REGRESSION,
    TP_VERDICT_NOT_COMPARABLE,
};

struct tp_comparison {
    enum tp_verdict verdict;
    // Why the runs cannot be compared, or NULL.
    char *refusal;
    double threshold;
    struct tp_change total;
    // The kernels that changed beyond noise, appeared or vanished, by falling size of effect.
    struct tp_change *changes;
    size_t change_count;
    size_t unchanged_count;
};

// One track's part of tp_compare, also for TP_ALL_KERNELS. Release its causes.
struct tp_change tp_compare_track(const struct tp_workload *workload, size_t track, struct tp_run_set before,
                                  struct tp_run_set after, double threshold);

// Whether a slowdown of a track by effect_ns is large enough, within the whole run, to fail the threshold.
bool tp_change_matters(const struct tp_workload_run *baseline, size_t track, double effect_ns,
                       double threshold);

// Why two runs that each have no problem cannot be compared, for the caller to free, or NULL.
char *tp_run_mismatch(const struct tp_workload_run *before, const struct tp_workload_run *after);

// Neither set may be empty. threshold is a fraction.
struct tp_comparison tp_compare(const struct tp_workload *workload, struct tp_run_set before,
                                struct tp_run_set after, double threshold);
void tp_comparison_release(struct tp_comparison *comparison);
