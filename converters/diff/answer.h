// A diff as text, Markdown or JSON, and the phrases (findings/phrase.h) that the first two share.
#pragma once

#include "converters/compare/compare.h"
#include "converters/findings/finding.h"
#include "converters/render/page.h"
#include "converters/util/json.h"

struct tp_diff {
    // Its last run is the new one.
    const struct tp_workload *workload;
    // May be empty.
    struct tp_run_set baseline;
    // What a history adds: since when the workload has been slower, and how to accept that.
    struct tp_phrases history_notes;
    // The new run, after the earlier tries of its commit that are judged with it.
    struct tp_run_set repeats;
    struct tp_comparison comparison;
    // By this diff, or by another that is printed with it.
    bool job_is_judged;
    struct tp_finding_list findings;
    struct tp_kernel_set *kernel_names;
};

// From the best to the worst.
enum tp_diff_outcome {
    TP_DIFF_PASS,
    TP_DIFF_NO_BASELINE,
    TP_DIFF_INCONCLUSIVE,
    TP_DIFF_NOT_COMPARABLE,
    TP_DIFF_REGRESSION,
};

enum tp_diff_outcome tp_outcome_of(const struct tp_diff *diff);

void tp_diff_text(const struct tp_diff *diff, struct tp_page *page);
void tp_diff_markdown(const struct tp_diff *diff, struct tp_buffer *out);
// One object for the diffs of several judges, of which the first has the worst outcome.
void tp_diff_json(const struct tp_diff *diffs, size_t count, struct tp_json *json);

static inline const struct tp_workload_run *tp_new_run(const struct tp_diff *diff)
{
    return &diff->workload->runs[diff->workload->run_count - 1];
}

// The run whose step stands for the baseline's.
static inline const struct tp_workload_run *tp_typical_run(const struct tp_diff *diff)
{
    return &diff->workload->runs[diff->comparison.step.typical];
}

static inline const char *tp_changed_kernel(const struct tp_change *change)
{
    return change->after.name ? change->after.name : change->before.name;
}

static inline bool tp_judges_job(const struct tp_diff *diff)
{
    return diff->workload->judge == TP_JUDGE_JOB;
}

// Whether the whole job was judged, and has figures.
static inline bool tp_has_job(const struct tp_diff *diff)
{
    return tp_judges_job(diff) && diff->baseline.count && !diff->comparison.refusal;
}

// False without a baseline, and for a failed run without kernels, in which all the others would have
// vanished.
bool tp_has_figures(const struct tp_diff *diff);
// Whether there are steps with a ledger on both sides.
bool tp_has_ledgers(const struct tp_diff *diff);
// Whether a list of the changed kernels is too long to be an answer by itself.
bool tp_needs_findings(const struct tp_diff *diff);

// Such as "No regression".
extern const char *const tp_verdict_titles[TP_VERDICT_REGRESSION + 1];
const char *tp_signed_percent(double fraction);

const char *tp_verdict_phrase(const struct tp_diff *diff);
// The rest need figures.
const char *tp_runs_phrase(const struct tp_diff *diff);
// "A step takes 54.0 ms, and took 43.0 ms", or the change in the time of all kernels.
const char *tp_total_phrase(const struct tp_diff *diff);
// An entry's change, no finer than three digits of step_ns. If its findings exceed it, this says how the two
// agree: "+66.1 ms (+69.3 ms below, -3.2 ms elsewhere)".
const char *tp_entry_change_phrase(const struct tp_diff *diff, enum tp_entry entry, double step_ns);
// The step without the first finding, and any finding's remedy unless a setting's comes before it. May be
// empty.
const char *tp_advice_phrase(const struct tp_diff *diff, const struct tp_finding *finding);
// What the reader must know to take the figures rightly.
struct tp_phrases tp_diff_notes(const struct tp_diff *diff);

// step_answer.c, for a comparison by step.
const char *tp_step_verdict_phrase(const struct tp_step_change *step);
const char *tp_step_times_phrase(const struct tp_change *step);
// What belongs next to that verdict: what was left out of it, and what would settle it.
struct tp_phrases tp_step_verdict_notes(const struct tp_diff *diff);
// For JSON: why a mean step that is slower than the threshold passed, or NULL.
const char *tp_step_excuse(const struct tp_diff *diff);

// job_answer.c, where tp_has_job.
const char *tp_job_verdict_phrase(const struct tp_job_change *job);
// Fills order with the parts that either side has, by falling size of change. Returns their number.
size_t tp_parts_by_change(const struct tp_job_change *job, enum tp_part order[TP_PARTS]);
// Whether the part is shown with its details, which are its causes.
bool tp_is_explained(const struct tp_job_change *job, enum tp_part part);
struct tp_phrases tp_part_details(const struct tp_diff *diff, enum tp_part part);
// What was scaled and left out, where the interval is from, and what would settle the verdict.
struct tp_phrases tp_job_notes(const struct tp_diff *diff);
// For a comparison by step: a much longer start-up, and new or much longer stalls, each with its cause.
struct tp_phrases tp_growth_notes(const struct tp_diff *diff);

// "+1.20 ms (+33.3%, noise 2.4%)".
const char *tp_effect_phrase(const struct tp_change *change);
// How the kernel changed, what was recorded differently, and its line.
struct tp_phrases tp_change_details(const struct tp_diff *diff, const struct tp_change *change,
                                    size_t most_causes);
