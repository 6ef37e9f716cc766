// Measures and judges the change of one kernel, or of all together. docs/diff.md gives the method.
#pragma once

#include "converters/compare/causes.h"

// Of --fail-above. It is the least that stands clear of the noise between two processes.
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

// Such as "slower".
extern const char *const tp_change_kind_names[TP_CHANGE_VANISHED + 1];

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
    struct tp_differences causes;
};

// Also for TP_ALL_KERNELS.
struct tp_change tp_compare_track(const struct tp_workload *workload, size_t track, struct tp_run_set before,
                                  size_t after, double threshold);

// Whether a slowdown of a track by effect_ns is large enough, within the whole run, to fail the threshold.
bool tp_change_matters(const struct tp_workload_run *baseline, size_t track, double effect_ns,
                       double threshold);
