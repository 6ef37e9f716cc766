// The phrases (see phrase.h) that a diff's text and Markdown share. The caller frees each result.
#pragma once

#include "converters/compare/compare.h"
#include "converters/findings/explanation.h"

struct tp_diff {
    // Its last run is the new one.
    const struct tp_workload *workload;
    // Without runs, the comparison has only a verdict and perhaps a refusal.
    struct tp_run_set baseline;
    struct tp_comparison comparison;
    // Kernels were judged because the user said so, and not for want of steps.
    bool kernels_wanted;
    struct tp_diff_findings findings;
    struct tp_kernel_set *kernel_names;
};

static inline const struct tp_workload_run *tp_new_run(const struct tp_diff *diff)
{
    return &diff->workload->runs[diff->workload->run_count - 1];
}

// False without a baseline, and for a failed run without kernels, in which all the others would have
// vanished.
bool tp_has_figures(const struct tp_diff *diff);
// Whether there are steps with a ledger on both sides.
bool tp_has_ledgers(const struct tp_diff *diff);
// Whether a list of the changed kernels is too long to be an answer by itself.
bool tp_needs_findings(const struct tp_diff *diff);

char *tp_verdict_phrase(const struct tp_diff *diff);
// The rest need figures.
char *tp_runs_phrase(const struct tp_diff *diff);
// "a step takes 54.0 ms, and took 43.0 ms (+26%, noise 2%)", or the same for the time of all kernels.
char *tp_total_phrase(const struct tp_diff *diff);
// What the reader must know to take the figures rightly.
struct tp_owned_phrases tp_diff_notes(const struct tp_diff *diff);

// "+1.20 ms (+33.3%, noise 2.4%)".
char *tp_effect_phrase(const struct tp_change *change);
// How the kernel changed, what was recorded differently, and its line.
struct tp_owned_phrases tp_change_details(const struct tp_diff *diff, const struct tp_change *change,
                                          size_t most_causes);
