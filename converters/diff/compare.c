#include "converters/diff/compare.h"

#include "converters/summary/losses.h"
#include "converters/util/buffer.h"
#include "converters/util/memory.h"

#include <math.h>

// By which the share of launches that went unrecorded may differ between two runs.
#define SKIPPED_TOLERANCE 0.01

static double skipped_share(const struct tp_summary *summary)
{
    double skipped = 0;
    double made = 0;
    for (size_t i = 0; i < summary->process_count; i++) {
        skipped += (double)summary->processes[i]->totals->skipped_runs;
        made += (double)summary->processes[i]->totals->runs;
    }
    return skipped > 0 ? skipped / (skipped + made) : 0;
}

// What was left out on purpose, when recording or afterwards. diff leaves out warm-up anyway.
static char *filters_of(const struct tp_summary *summary)
{
    const struct tp_process_summary *process = summary->processes[0];
    struct tp_buffer text = {0};
    if (strcmp(process->selection, "--steady") != 0)
        tp_buffer_text(&text, process->selection);
    for (size_t i = 0; i < process->header->n_kernel_globs; i++)
        tp_buffer_printf(&text, "%s%s",
                         i           ? ","
                         : text.size ? " TPAGENT_KERNELS="
                                     : "TPAGENT_KERNELS=",
                         process->header->kernel_globs[i]);
    if (!text.size)
        tp_buffer_text(&text, "all kernels");
    return tp_buffer_take(&text);
}

char *tp_run_mismatch(const struct tp_workload_run *before, const struct tp_workload_run *after)
{
    if (before->gpu_model != after->gpu_model)
        return tp_sprintf("the GPU model differs: %s, then %s", before->gpu_model, after->gpu_model);
    if (before->has_work != after->has_work)
        return tp_sprintf("only the %s has a work label", after->has_work ? "new run" : "baseline");
    double skipped[] = {skipped_share(&before->summary), skipped_share(&after->summary)};
    if (fabs(skipped[0] - skipped[1]) > SKIPPED_TOLERANCE)
        return tp_sprintf(
            "recording was off for %.1f%% of the baseline's launches and %.1f%% of the new run's",
            100 * skipped[0], 100 * skipped[1]);
    char *filters[] = {filters_of(&before->summary), filters_of(&after->summary)};
    char *mismatch = strcmp(filters[0], filters[1]) != 0
                         ? tp_sprintf("they hold different kernel runs: %s, then %s", filters[0], filters[1])
                         : NULL;
    free(filters[0]);
    free(filters[1]);
    return mismatch;
}

static char *refusal_for(const struct tp_workload *workload, struct tp_run_set before,
                         struct tp_run_set after)
{
    for (size_t i = 0; i < after.count; i++)
        if (workload->runs[after.indices[i]].problem)
            return tp_sprintf("the new run is unsound: %s", workload->runs[after.indices[i]].problem);
    for (size_t i = 0; i < before.count; i++)
        if (workload->runs[before.indices[i]].problem)
            return tp_sprintf("the baseline is unsound: %s", workload->runs[before.indices[i]].problem);
    return tp_run_mismatch(&workload->runs[before.indices[before.count - 1]],
                           &workload->runs[after.indices[after.count - 1]]);
}

static int by_falling_effect(const void *left, const void *right)
{
    const struct tp_change *a = left;
    const struct tp_change *b = right;
    int order = TP_COMPARE(fabs(b->effect_ns), fabs(a->effect_ns));
    return order ? order : TP_COMPARE(a->track, b->track);
}

static bool is_same_line(const struct tp_call *a, const struct tp_call *b)
{
    return a && b && a->function == b->function && a->source == b->source &&
           (a->source[0] || a->line == b->line);
}

// A library picks another kernel for another shape, so a slowdown can look like one new and one vanished
// kernel.
static void pair_replacements(struct tp_comparison *comparison, const struct tp_workload *workload,
                              const struct tp_workload_run *baseline)
{
    struct tp_change *end = comparison->changes + comparison->change_count;
    for (struct tp_change *later = comparison->changes; later < end; later++) {
        for (struct tp_change *earlier = comparison->changes;
             later->kind == TP_CHANGE_NEW && !later->counterpart && earlier < end; earlier++) {
            if (earlier->kind != TP_CHANGE_VANISHED || earlier->counterpart ||
                !is_same_line(earlier->line, later->line))
                continue;
            later->counterpart = earlier->before.name;
            earlier->counterpart = later->after.name;
            double effect_ns = later->effect_ns + earlier->effect_ns;
            double noise =
                tp_track_band(workload, earlier->track,
                              (struct tp_run_set){&(size_t){(size_t)(baseline - workload->runs)}, 1})
                    .noise;
            later->regression = !workload->tracks[later->track].communication &&
                                effect_ns > fmax(comparison->threshold, noise) * earlier->before.time_ns &&
                                tp_change_matters(baseline, earlier->track, effect_ns, comparison->threshold);
        }
    }
}

struct tp_comparison tp_compare(const struct tp_workload *workload, struct tp_run_set before,
                                struct tp_run_set after, double threshold)
{
    struct tp_comparison comparison = {
        .refusal = refusal_for(workload, before, after),
        .threshold = threshold,
        .total = tp_compare_track(workload, TP_ALL_KERNELS, before, after, threshold),
        .changes = tp_alloc(workload->track_count, sizeof(struct tp_change))};
    for (size_t track = 0; track < workload->track_count; track++) {
        struct tp_change change = tp_compare_track(workload, track, before, after, threshold);
        if (change.kind != TP_CHANGE_NONE)
            comparison.changes[comparison.change_count++] = change;
        else
            comparison.unchanged_count += change.after.count > 0;
    }
    qsort(comparison.changes, comparison.change_count, sizeof *comparison.changes, by_falling_effect);
    pair_replacements(&comparison, workload, &workload->runs[before.indices[before.count - 1]]);

    bool regression = comparison.total.regression &= !comparison.refusal;
    // Where the whole got faster, a slower kernel has taken over the work of others.
    for (size_t i = 0; i < comparison.change_count; i++)
        regression |= comparison.changes[i].regression &=
            !comparison.refusal && comparison.total.kind != TP_CHANGE_FASTER;
    comparison.verdict = comparison.refusal ? TP_VERDICT_NOT_COMPARABLE
                         : regression       ? TP_VERDICT_REGRESSION
                                            : TP_VERDICT_PASS;
    return comparison;
}

void tp_comparison_release(struct tp_comparison *comparison)
{
    for (size_t i = 0; i < comparison->change_count; i++)
        tp_causes_release(&comparison->changes[i].causes);
    tp_causes_release(&comparison->total.causes);
    free(comparison->changes);
    free(comparison->refusal);
    *comparison = (struct tp_comparison){0};
}

// Whether a kernel that matters moved, either way, for a recorded reason. Runs before that are another
// program's.
static bool changed_with_cause(const struct tp_workload *workload, size_t older, size_t newer)
{
    bool changed = false;
    for (size_t track = 0; !changed && track < workload->track_count; track++) {
        struct tp_change change = tp_compare_track(workload, track, (struct tp_run_set){&older, 1},
                                                   (struct tp_run_set){&newer, 1}, TP_DEFAULT_THRESHOLD);
        bool explained =
            change.causes.count || change.kind == TP_CHANGE_NEW || change.kind == TP_CHANGE_VANISHED;
        changed = explained && tp_change_matters(&workload->runs[older], track, fabs(change.effect_ns),
                                                 TP_DEFAULT_THRESHOLD);
        tp_causes_release(&change.causes);
    }
    return changed;
}

size_t tp_choose_baseline(const struct tp_workload *workload, size_t index,
                          size_t indices[TP_MAX_BASELINE_RUNS])
{
    const struct tp_workload_run *run = &workload->runs[index];
    size_t newest_first[TP_MAX_BASELINE_RUNS];
    size_t count = 0;
    for (size_t i = index; i-- > 0 && count < TP_MAX_BASELINE_RUNS;) {
        if (workload->runs[i].problem)
            continue;
        char *mismatch = run->problem ? NULL : tp_run_mismatch(&workload->runs[i], run);
        bool comparable = !mismatch;
        free(mismatch);
        if (comparable && count && changed_with_cause(workload, i, newest_first[count - 1]))
            break;
        if (comparable)
            newest_first[count++] = i;
    }
    for (size_t i = 0; i < count; i++)
        indices[i] = newest_first[count - 1 - i];
    return count;
}
