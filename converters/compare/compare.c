// The kernels are judged first: all together, each alone, and those that came and went by their line. Where
// all runs have steps, the step's verdict then overrules theirs. So does the whole job's, if that is asked
// for.
#include "converters/compare/compare.h"

#include "converters/compare/cost.h"

// By which the share of launches that went unrecorded may differ between two runs.
#define SKIPPED_TOLERANCE 0.01

const char *const tp_judge_names[] = {"step", "kernels", "job", NULL};

static double skipped_share(const struct tp_summary *summary)
{
    double skipped = 0;
    double made = 0;
    TP_EACH(process, summary->processes) {
        skipped += (double)(*process)->totals->skipped_runs;
        made += (double)(*process)->totals->runs;
    }
    return skipped > 0 ? skipped / (skipped + made) : 0;
}

// What was left out on purpose, when recording or afterwards. diff leaves out warm-up anyway.
static char *filters_of(const struct tp_summary *summary)
{
    const struct tp_process_summary *process = summary->processes.items[0];
    struct tp_buffer text = {0};
    if (strcmp(process->selection, "--steady") != 0)
        tp_buffer_text(&text, process->selection);
    if (process->header->n_kernel_globs)
        tp_buffer_printf(&text, "%sTPAGENT_KERNELS=", text.size ? " " : "");
    for (size_t i = 0; i < process->header->n_kernel_globs; i++)
        tp_buffer_printf(&text, "%s%s", i ? "," : "", process->header->kernel_globs[i]);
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
    TP_FREED char *old = filters_of(&before->summary);
    TP_FREED char *now = filters_of(&after->summary);
    return strcmp(old, now) != 0 ? tp_sprintf("they hold different kernel runs: %s, then %s", old, now)
                                 : NULL;
}

static const char *refusal_for(const struct tp_workload *workload, struct tp_run_set before, size_t after)
{
    const struct tp_workload_run *runs = workload->runs;
    if (runs[after].problem)
        return tp_text("the new run is unsound: %s", runs[after].problem);
    for (size_t i = 0; i < before.count; i++)
        if (runs[before.indices[i]].problem)
            return tp_text("the baseline is unsound: %s", runs[before.indices[i]].problem);
    return before.count ? tp_temporary(tp_run_mismatch(&runs[before.indices[before.count - 1]], &runs[after]))
                        : NULL;
}

// The kernels that one line began or ceased to launch.
struct turnover {
    double effect_ns;
    double vanished_ns;
    size_t new_count;
    size_t vanished_count;
    // The largest.
    struct tp_change *vanished;
};

static bool is_slower(const struct turnover *line, const struct tp_workload *workload, size_t baseline,
                      double threshold)
{
    size_t track = line->vanished->track;
    double noise = tp_track_band(workload, track, (struct tp_run_set){&baseline, 1}).noise;
    return line->effect_ns > fmax(threshold, noise) * line->vanished_ns &&
           tp_change_matters(&workload->runs[baseline], track, line->effect_ns, threshold);
}

static struct turnover *turnover_at(struct tp_map *lines, const struct tp_workload *workload,
                                    const struct tp_change *change)
{
    uintptr_t identity[] = {(uintptr_t)tp_line_identity(workload->runs->summary.names, change->line),
                            workload->tracks[change->track].beside};
    return tp_map_value(lines, identity, sizeof identity, sizeof(struct turnover));
}

// A library picks other kernels for another shape, so a slowdown can look like new and vanished kernels.
// Which took over from which is unknown, so those of one line are judged as a whole.
static void judge_lines(struct tp_comparison *comparison, const struct tp_workload *workload, size_t baseline)
{
    TP_SCOPED(tp_map) lines = {0};
    TP_EACH(change, comparison->changes) {
        if (!change->line || (change->kind != TP_CHANGE_NEW && change->kind != TP_CHANGE_VANISHED))
            continue;
        struct turnover *line = turnover_at(&lines, workload, change);
        line->effect_ns += change->effect_ns;
        line->vanished_ns += change->before.time_ns;
        line->new_count += change->kind == TP_CHANGE_NEW;
        if (change->kind == TP_CHANGE_VANISHED && !line->vanished_count++)
            line->vanished = change;
    }
    TP_EACH(change, comparison->changes) {
        if (!change->line || change->kind != TP_CHANGE_NEW)
            continue;
        const struct turnover *line = turnover_at(&lines, workload, change);
        change->regression = line->vanished && !workload->tracks[change->track].communication &&
                             is_slower(line, workload, baseline, comparison->threshold);
        if (line->vanished && line->new_count == 1 && line->vanished_count == 1) {
            change->counterpart = line->vanished->before.name;
            line->vanished->counterpart = change->after.name;
        }
    }
}

static void judge_kernels(struct tp_comparison *comparison, const struct tp_workload *workload,
                          struct tp_run_set before, size_t after)
{
    comparison->total = tp_compare_track(workload, TP_ALL_KERNELS, before, after, comparison->threshold);
    TP_FREED tp_track_list tracks = tp_tracks_in(workload, before, after);
    TP_EACH(track, tracks) {
        struct tp_change change = tp_compare_track(workload, *track, before, after, comparison->threshold);
        if (change.kind != TP_CHANGE_NONE)
            TP_PUSH(comparison->changes, change);
        else
            comparison->unchanged_count += change.after.count > 0;
    }
    TP_SORT_BY(change, comparison->changes, -fabs(change->effect_ns));
    judge_lines(comparison, workload, before.indices[before.count - 1]);
}

static struct tp_comparison judge_loop(const struct tp_workload *workload, struct tp_run_set before,
                                       struct tp_run_set repeats, double threshold)
{
    size_t after = tp_newest_of(repeats);
    struct tp_comparison comparison = {.refusal = refusal_for(workload, before, after),
                                       .threshold = threshold};
    if (!before.count)
        return comparison;
    judge_kernels(&comparison, workload, before, after);
    bool fails = comparison.total.regression &= !comparison.refusal;
    TP_EACH(change, comparison.changes) {
        // Where the whole got faster, a slower kernel has taken over the work of others.
        change->regression &= !comparison.refusal && comparison.total.kind != TP_CHANGE_FASTER;
        fails |= change->regression;
    }
    comparison.verdict = fails ? TP_VERDICT_REGRESSION : TP_VERDICT_PASS;
    comparison.by_step =
        tp_all_have_steps(workload, before, after) && tp_all_have_steps(workload, repeats, after);
    if (!comparison.by_step)
        return comparison;
    comparison.step = tp_compare_steps(workload, before, repeats, threshold);
    comparison.refusal = comparison.refusal ? comparison.refusal : comparison.step.refusal;
    comparison.verdict = comparison.refusal ? TP_VERDICT_PASS : comparison.step.verdict;
    fails = comparison.step.change.regression &= !comparison.refusal;
    comparison.total.regression &= fails;
    TP_EACH(change, comparison.changes) {
        if (change->regression && !fails && !comparison.passed_over)
            comparison.passed_over = change;
        change->regression &= fails;
    }
    return comparison;
}

struct tp_comparison tp_compare(const struct tp_workload *workload, struct tp_run_set before,
                                struct tp_run_set repeats, double threshold)
{
    struct tp_comparison comparison = judge_loop(workload, before, repeats, threshold);
    if (workload->judge != TP_JUDGE_JOB || comparison.refusal)
        return comparison;
    comparison.job =
        tp_compare_jobs(workload, before, repeats, comparison.by_step ? &comparison.step : NULL, threshold);
    comparison.refusal = comparison.job.refusal;
    comparison.verdict = comparison.job.verdict;
    return comparison;
}

void tp_comparison_release(struct tp_comparison *comparison)
{
    free(comparison->changes.items);
}
