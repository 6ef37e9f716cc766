#include "converters/diff/answer.h"

enum {
    SELF_EXPLAINING_CHANGES = 3,
};

const char *const tp_verdict_titles[] = {"No regression", "Inconclusive", "Regression"};

enum tp_diff_outcome tp_outcome_of(const struct tp_diff *diff)
{
    static const enum tp_diff_outcome outcomes[] = {TP_DIFF_PASS, TP_DIFF_INCONCLUSIVE, TP_DIFF_REGRESSION};
    if (diff->comparison.refusal)
        return TP_DIFF_NOT_COMPARABLE;
    return diff->baseline.count ? outcomes[diff->comparison.verdict] : TP_DIFF_NO_BASELINE;
}

bool tp_has_figures(const struct tp_diff *diff)
{
    const struct tp_change *total = &diff->comparison.total;
    return diff->baseline.count && total->before.count > 0 && total->after.count > 0;
}

bool tp_has_ledgers(const struct tp_diff *diff)
{
    return diff->comparison.by_step && tp_new_run(diff)->steps.profile.has_ledger &&
           tp_typical_run(diff)->steps.profile.has_ledger;
}

static bool leads_with_setting(const struct tp_diff *diff)
{
    const char *kind = diff->findings.list.count ? diff->findings.list.items->kind : NULL;
    return kind && strcmp(kind, TP_SETTING_FINDING) == 0;
}

bool tp_needs_findings(const struct tp_diff *diff)
{
    return diff->comparison.by_step || diff->comparison.changes.count > SELF_EXPLAINING_CHANGES ||
           leads_with_setting(diff);
}

const char *tp_signed_percent(double fraction)
{
    return tp_text("%+.*f%%", fabs(fraction) < 0.0995, 100 * fraction);
}

// Without its sign.
static const char *percent(double fraction)
{
    return tp_text("%.*f%%", fabs(fraction) < 0.1 ? 1 : 0, 100 * fabs(fraction));
}

const char *tp_total_phrase(const struct tp_diff *diff)
{
    const struct tp_change *total = &diff->comparison.total;
    if (diff->comparison.by_step)
        return tp_step_times_phrase(&diff->comparison.step.change);
    return tp_text("GPU time%s%s: %s -> %s (%+.1f%%, noise %.1f%%)",
                   tp_new_run(diff)->has_work ? " per unit of work" : "",
                   diff->workload->phases & TP_IN_WARM_UP ? "" : " after warm-up",
                   tp_duration_figure(total->before.time_ns).text,
                   tp_duration_figure(total->after.time_ns).text, 100 * total->relative, 100 * total->noise);
}

const char *tp_verdict_phrase(const struct tp_diff *diff)
{
    const struct tp_comparison *comparison = &diff->comparison;
    const char *verdict = tp_verdict_titles[comparison->verdict];
    const char *name = tp_quoted(diff->workload->name);
    if (comparison->refusal)
        return tp_text("Cannot compare %s%s: %s", tp_judges_job(diff) ? "the whole job of " : "", name,
                       tp_quoted(comparison->refusal));
    if (!diff->baseline.count)
        return tp_text("No baseline yet: the history has no earlier sound run of %s", name);
    if (tp_judges_job(diff))
        return tp_job_verdict_phrase(&comparison->job);
    if (!comparison->by_step)
        return tp_text("%s above %g%% in %s", verdict, 100 * comparison->threshold, name);
    return tp_step_verdict_phrase(&comparison->step);
}

static const char *run_phrase(const struct tp_workload_run *run, const struct tp_workload_run *other)
{
    const char *base = tp_base_name(run->path);
    const char *name = tp_quoted(base[0] && strcmp(base, tp_base_name(other->path)) != 0 ? base : run->path);
    return run->commit[0] ? tp_text("%s (commit %s)", name, tp_quoted(run->commit)) : name;
}

const char *tp_runs_phrase(const struct tp_diff *diff)
{
    size_t count = diff->baseline.count;
    const struct tp_workload_run *last = &diff->workload->runs[diff->baseline.indices[count - 1]];
    return tp_text("%s against %s%s", run_phrase(tp_new_run(diff), last),
                   count > 1 ? tp_text("the median of %zu runs up to ", count) : "",
                   run_phrase(last, tp_new_run(diff)));
}

const char *tp_entry_change_phrase(const struct tp_diff *diff, enum tp_entry entry, double step_ns)
{
    double change_ns = tp_entry_ns(tp_new_run(diff), entry) - tp_entry_ns(tp_typical_run(diff), entry);
    double rest_ns = 0;
    TP_EACH(finding, diff->findings.list)
        rest_ns += finding->entry == entry ? finding->rest_ns : 0;
    const char *change = tp_part_phrase(change_ns, step_ns);
    const char *named = tp_part_phrase(change_ns - rest_ns, step_ns);
    const char *rest = tp_part_phrase(rest_ns, step_ns);
    bool shows = strcmp(named, change) != 0 && strcmp(rest, tp_part_phrase(0, step_ns)) != 0;
    return shows ? tp_text("%s (%s below, %s elsewhere)", change, named, rest) : change;
}

const char *tp_advice_phrase(const struct tp_diff *diff, const struct tp_finding *finding)
{
    double step_ns = tp_step_ns(tp_new_run(diff));
    const char *gain =
        finding == diff->findings.list.items && finding->has_saving && finding->saves_ns < step_ns
            ? tp_text("Without it, a step would take %s.",
                      tp_duration_figure(step_ns - finding->saves_ns).text)
            : "";
    bool has_remedy = finding->remedy && !leads_with_setting(diff);
    return tp_concat(gain, " ", has_remedy ? finding->remedy : "");
}

static const char *lack_of_steps(const struct tp_workload_run *run)
{
    bool selected = run->summary.processes.count && run->summary.processes.items[0]->selection[0];
    return selected && !run->steps.profile.sought ? "has no steps in this selection" : "has no steady steps";
}

static const char *lack_of_steps_note(const struct tp_diff *diff)
{
    const struct tp_workload_run *now = tp_new_run(diff);
    const struct tp_workload_run *old = NULL;
    for (size_t i = 0; i < diff->baseline.count; i++)
        if (!diff->workload->runs[diff->baseline.indices[i]].steps.profile.has_steps)
            old = &diff->workload->runs[diff->baseline.indices[i]];
    const char *which = old ? "the baseline" : "the new run";
    if (old && !now->steps.profile.has_steps && strcmp(lack_of_steps(old), lack_of_steps(now)) == 0)
        which = "each run";
    return tp_text("Only kernels are compared: %s %s.", which, lack_of_steps(old ? old : now));
}

static struct tp_phrases kernel_notes(const struct tp_diff *diff)
{
    struct tp_phrases notes = {0};
    if (diff->workload->judge != TP_JUDGE_KERNELS)
        tp_add_phrase(&notes, lack_of_steps_note(diff));
    if (diff->workload->phases & TP_IN_WARM_UP)
        tp_add_phrase(&notes,
                      "Warm-up is included, as next to nothing ran after it. Autotuning is left out.");
    if (diff->comparison.total.count_changed && !tp_new_run(diff)->has_work)
        tp_add_phrase(&notes,
                      "If the runs did different amounts of work, say so with TPAGENT_LABELS=work=N.");
    return notes;
}

static const char *slower_kernel_note(const struct tp_diff *diff, const struct tp_change *change)
{
    const char *note = tp_text(
        "%s: %s %s", change->after.beside ? "Slower beside the main loop" : "--judge kernels would fail",
        tp_quoted_kernel(diff->kernel_names, change->after.name),
        change->kind == TP_CHANGE_NEW ? "(new)" : tp_text("+%s", percent(change->relative)));
    TP_EACH(cause, change->causes)
        if (!tp_is_incidental(cause, 1 + change->relative))
            return tp_concat(note, ", with ", tp_quoted_change(cause));
    return note;
}

// A finding that is no part of the time, such as a setting, stands for all of the change.
static const char *spread_note(const struct tp_diff *diff)
{
    const struct tp_change *step = &diff->comparison.step.change;
    const struct tp_finding *lead = diff->findings.list.items;
    if (!diff->findings.list.count || isnan(lead->ns))
        return NULL;
    double change_ns = fmin(fabs(step->effect_ns), fabs(step->relative) * step->before.time_ns);
    // One function can cost in several ways, as by its waits and its launches.
    double ns = 0;
    TP_EACH(finding, diff->findings.list)
        if (finding == lead ||
            (lead->stack && finding->stack && finding->stack->function == lead->stack->function))
            ns += fmax(fabs(finding->ns - finding->before_ns), tp_saving(finding));
    double share = ns / change_ns;
    return share < 0.5
               ? tp_text("The change is spread out: the first cause has %.0f%% of it.", floor(100 * share))
               : NULL;
}

struct tp_phrases tp_diff_notes(const struct tp_diff *diff)
{
    if (!diff->comparison.by_step)
        return kernel_notes(diff);
    struct tp_phrases notes = {0};
    if (!tp_has_ledgers(diff))
        tp_add_phrase(
            &notes, "There is no ledger: a run's windows were shorter than a step, or it left kernels out.");
    tp_add_phrase(&notes, spread_note(diff));
    // Kernels follow the load.
    if (diff->comparison.passed_over && diff->comparison.step.pair.load.division < TP_BY_MARKED_SIZE)
        tp_add_phrase(&notes, slower_kernel_note(diff, diff->comparison.passed_over));
    return notes;
}

const char *tp_effect_phrase(const struct tp_change *change)
{
    struct tp_figure effect = tp_change_figure(change->effect_ns);
    if (change->before.name && change->after.name)
        return tp_text("%s (%+.1f%%, noise %.1f%%)", effect.text, 100 * change->relative,
                       100 * change->noise);
    const struct tp_kernel_figures *figures = change->after.name ? &change->after : &change->before;
    return tp_text("%s (%s, %s x %s)", effect.text, tp_change_kind_names[change->kind],
                   tp_count_phrase(figures->count), tp_duration_figure(figures->per_run_ns).text);
}

// For a kernel that both sides have.
static void add_differences(struct tp_phrases *details, const struct tp_change *change, size_t most)
{
    if (change->per_run_changed)
        tp_add_phrase(details,
                      tp_text("%s per run: %s (%s)", change->per_run_effect_ns > 0 ? "slower" : "faster",
                              tp_durations_phrase(change->before.per_run_ns, change->after.per_run_ns),
                              tp_change_figure(change->per_run_effect_ns).text));
    if (change->count_changed)
        tp_add_phrase(details,
                      tp_text("run %s often: %s times (%s)", change->count_effect_ns > 0 ? "more" : "less",
                              tp_counts_phrase(change->before.count, change->after.count),
                              tp_change_figure(change->count_effect_ns).text));
    for (size_t i = 0; i < TP_MIN(change->causes.count, most); i++)
        tp_add_phrase(details, tp_quoted_change(&change->causes.items[i]));
    if (change->causes.count > most)
        tp_add_phrase(details, tp_text("and %zu more, which --json lists", change->causes.count - most));
    if (!change->causes.count)
        tp_add_phrase(details,
                      change->count_changed ? "nothing else recorded differs" : "nothing recorded differs");
}

struct tp_phrases tp_change_details(const struct tp_diff *diff, const struct tp_change *change,
                                    size_t most_causes)
{
    struct tp_phrases details = {0};
    if (diff->workload->tracks[change->track].beside)
        tp_add_phrase(&details, "beside the main loop");
    if (change->before.name && change->after.name)
        add_differences(&details, change, most_causes);
    if (change->before.name && change->before.name != tp_changed_kernel(change))
        tp_add_phrase(&details,
                      tp_text("was called %s", tp_quoted_kernel(diff->kernel_names, change->before.name)));
    if (change->kind == TP_CHANGE_NEW && change->regression)
        tp_add_phrase(&details, "its line's new kernels take longer than those that vanished");
    if (diff->workload->tracks[change->track].communication)
        tp_add_phrase(&details, "not judged: communication is mostly waiting");
    if (change->line)
        tp_add_phrase(&details, tp_text("launched %s", tp_quoted_line(change->line)));
    return details;
}
