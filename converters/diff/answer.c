#include "converters/diff/answer.h"

#include "converters/knowledge/naming.h"
#include "converters/profile/query.h"
#include "converters/util/text.h"
#include "converters/util/units.h"

#include <math.h>

enum {
    SELF_EXPLAINING_CHANGES = 3,
};

static const struct tp_workload_run *last_baseline_run(const struct tp_diff *diff)
{
    return &diff->workload->runs[diff->baseline.indices[diff->baseline.count - 1]];
}

bool tp_has_figures(const struct tp_diff *diff)
{
    const struct tp_change *total = &diff->comparison.total;
    return diff->baseline.count && total->before.count > 0 && total->after.count > 0;
}

bool tp_has_ledgers(const struct tp_diff *diff)
{
    return diff->comparison.by_step && tp_new_run(diff)->steps.profile.has_ledger &&
           diff->workload->runs[diff->comparison.step.typical].steps.profile.has_ledger;
}

bool tp_needs_findings(const struct tp_diff *diff)
{
    return diff->comparison.by_step || diff->comparison.change_count > SELF_EXPLAINING_CHANGES;
}

static void say_percent(struct tp_buffer *phrase, const char *sign, double fraction)
{
    tp_buffer_printf(phrase, "%s%.*f%%", sign, fabs(fraction) < 0.1 ? 1 : 0, 100 * fabs(fraction));
}

static void say_total(struct tp_buffer *phrase, const struct tp_diff *diff)
{
    const struct tp_comparison *comparison = &diff->comparison;
    const struct tp_change *total = comparison->by_step ? &comparison->step.change : &comparison->total;
    struct tp_figure before = tp_duration_figure(total->before.time_ns);
    struct tp_figure after = tp_duration_figure(total->after.time_ns);
    if (!comparison->by_step) {
        tp_buffer_printf(phrase, "GPU time%s%s: %s -> %s (%+.1f%%, noise %.1f%%)",
                         tp_new_run(diff)->has_work ? " per unit of work" : "",
                         diff->workload->phases & TP_IN_WARM_UP ? "" : " after warm-up", before.text,
                         after.text, 100 * total->relative, 100 * total->noise);
        return;
    }
    tp_buffer_printf(phrase, "%c step takes %s, and took %s (", phrase->size ? 'a' : 'A', after.text,
                     before.text);
    say_percent(phrase, total->relative < 0 ? "-" : "+", total->relative);
    say_percent(phrase, ", noise ", total->noise);
    tp_buffer_char(phrase, ')');
}

char *tp_total_phrase(const struct tp_diff *diff)
{
    struct tp_buffer phrase = {0};
    say_total(&phrase, diff);
    return tp_buffer_take(&phrase);
}

char *tp_verdict_phrase(const struct tp_diff *diff)
{
    const struct tp_comparison *comparison = &diff->comparison;
    const char *verdict = comparison->verdict == TP_VERDICT_PASS ? "No regression" : "Regression";
    struct tp_buffer phrase = {0};
    if (comparison->refusal) {
        tp_buffer_text(&phrase, "Cannot compare ");
        tp_quote(&phrase, diff->workload->name);
        tp_buffer_text(&phrase, ": ");
        tp_quote(&phrase, comparison->refusal);
    } else if (!diff->baseline.count) {
        tp_buffer_text(&phrase, "No baseline yet: the history has no earlier sound run of ");
        tp_quote(&phrase, diff->workload->name);
    } else if (comparison->by_step) {
        bool outside = comparison->step.change.regression && tp_is_mostly_outside(&comparison->step);
        tp_buffer_printf(&phrase, "%s%s: ", verdict, outside ? " outside the usual steps" : "");
        say_total(&phrase, diff);
    } else {
        tp_buffer_printf(&phrase, "%s above %g%% in ", verdict, 100 * comparison->threshold);
        tp_quote(&phrase, diff->workload->name);
    }
    return tp_buffer_take(&phrase);
}

static void say_run(struct tp_buffer *phrase, const struct tp_workload_run *run,
                    const struct tp_workload_run *other)
{
    const char *name = tp_base_name(run->path);
    tp_quote(phrase, name[0] && strcmp(name, tp_base_name(other->path)) != 0 ? name : run->path);
    if (run->commit[0]) {
        tp_buffer_text(phrase, " (commit ");
        tp_quote(phrase, run->commit);
        tp_buffer_char(phrase, ')');
    }
}

char *tp_runs_phrase(const struct tp_diff *diff)
{
    struct tp_buffer phrase = {0};
    say_run(&phrase, tp_new_run(diff), last_baseline_run(diff));
    tp_buffer_text(&phrase, " against ");
    if (diff->baseline.count > 1)
        tp_buffer_printf(&phrase, "the median of %zu runs up to ", diff->baseline.count);
    say_run(&phrase, last_baseline_run(diff), tp_new_run(diff));
    return tp_buffer_take(&phrase);
}

static const char *lack_of_steps(const struct tp_workload_run *run)
{
    if (run->steps.profile.sought)
        return "has no steady steps";
    return run->summary.processes.count && run->summary.processes.items[0]->selection[0]
               ? "has no steps in this selection"
               : "is a summary of an older release, which has no steps";
}

static void note_lack_of_steps(struct tp_owned_phrases *notes, const struct tp_diff *diff)
{
    const struct tp_workload_run *new = tp_new_run(diff);
    const struct tp_workload_run *old = NULL;
    for (size_t i = 0; i < diff->baseline.count; i++)
        if (!diff->workload->runs[diff->baseline.indices[i]].steps.profile.has_steps)
            old = &diff->workload->runs[diff->baseline.indices[i]];
    bool both = old && !new->steps.profile.has_steps &&lack_of_steps(old) == lack_of_steps(new);
    TP_PUSH(notes->list, tp_sprintf("Only kernels are compared: %s %s.",
                                    both  ? "each run"
                                    : old ? "the baseline"
                                          : "the new run",
                                    lack_of_steps(old ? old : new)));
}

static void note_kernel_verdict(struct tp_owned_phrases *notes, const struct tp_diff *diff)
{
    if (!diff->kernels_wanted)
        note_lack_of_steps(notes, diff);
    if (diff->workload->phases & TP_IN_WARM_UP)
        TP_PUSH(notes->list,
                tp_strdup("Warm-up is included, as next to nothing ran after it. Autotuning is left out."));
    if (diff->comparison.total.count_changed && !tp_new_run(diff)->has_work)
        TP_PUSH(notes->list,
                tp_strdup("If the runs did different amounts of work, say so with TPAGENT_LABELS=work=N."));
}

static void note_slower_kernel(struct tp_owned_phrases *notes, const struct tp_diff *diff,
                               const struct tp_change *change)
{
    struct tp_buffer phrase = {0};
    tp_buffer_text(&phrase, "--judge kernels would fail: ");
    tp_quote_kernel(&phrase, diff->kernel_names, change->after.name);
    if (change->kind == TP_CHANGE_NEW)
        tp_buffer_text(&phrase, " (new)");
    else
        say_percent(&phrase, " +", change->relative);
    if (change->causes.count) {
        tp_buffer_text(&phrase, ", with ");
        tp_quote_change(&phrase, change->causes.items[0].what, change->causes.items[0].before,
                        change->causes.items[0].after);
    }
    tp_add_owned_phrase(notes, &phrase);
}

static void note_step_verdict(struct tp_owned_phrases *notes, const struct tp_diff *diff)
{
    static const char *const excuses[] = {
        [TP_EXCUSE_STALL] = "One stalled step makes the difference.",
        [TP_EXCUSE_INTERLUDES] =
            "Its steps include work, such as an evaluation, that the baseline's leave out.",
        [TP_EXCUSE_HOST_NOISE] =
            "The host's part of the step grew with no new cause, by no more than two runs can differ."};
    const struct tp_step_change *step = &diff->comparison.step;
    const struct tp_run_steps *old = &diff->workload->runs[step->typical].steps;
    if (step->excuse != TP_EXCUSE_NONE && !diff->comparison.refusal)
        TP_PUSH(notes->list, tp_strdup(excuses[step->excuse]));
    if (old->scale != 1)
        TP_PUSH(
            notes->list,
            tp_sprintf("A step does the work of %.3g of the baseline's, whose figures are scaled to match.",
                       old->scale));
    if (!tp_has_ledgers(diff))
        TP_PUSH(notes->list,
                tp_strdup(
                    "There is no ledger: a run's windows were shorter than a step, or it left kernels out."));
    if (diff->comparison.spared)
        note_slower_kernel(notes, diff, diff->comparison.spared);
}

struct tp_owned_phrases tp_diff_notes(const struct tp_diff *diff)
{
    struct tp_owned_phrases notes = {0};
    (diff->comparison.by_step ? note_step_verdict : note_kernel_verdict)(&notes, diff);
    return notes;
}

static double per_run_ns(const struct tp_kernel_figures *figures)
{
    return figures->time_ns / figures->count;
}

char *tp_effect_phrase(const struct tp_change *change)
{
    const struct tp_kernel_figures *figures = change->after.name ? &change->after : &change->before;
    struct tp_buffer phrase = {0};
    tp_buffer_text(&phrase, tp_change_figure(change->effect_ns).text);
    if (change->before.name && change->after.name) {
        tp_buffer_printf(&phrase, " (%+.1f%%, noise %.1f%%)", 100 * change->relative, 100 * change->noise);
    } else {
        tp_buffer_printf(&phrase, " (%s, ", change->after.name ? "new" : "vanished");
        tp_say_count(&phrase, figures->count);
        tp_buffer_printf(&phrase, " x %s)", tp_duration_figure(per_run_ns(figures)).text);
    }
    return tp_buffer_take(&phrase);
}

static void add_causes(struct tp_owned_phrases *details, const struct tp_change *change, size_t most)
{
    struct tp_buffer phrase = {0};
    for (size_t i = 0; i < TP_MIN(change->causes.count, most); i++) {
        const struct tp_difference *cause = &change->causes.items[i];
        tp_quote_change(&phrase, cause->what, cause->before, cause->after);
        tp_add_owned_phrase(details, &phrase);
    }
    if (change->causes.count > most)
        tp_buffer_printf(&phrase, "and %zu more, which --json lists", change->causes.count - most);
    else if (!change->causes.count)
        tp_buffer_printf(&phrase, "nothing %srecorded differs", change->count_changed ? "else " : "");
    tp_add_owned_phrase(details, &phrase);
}

struct tp_owned_phrases tp_change_details(const struct tp_diff *diff, const struct tp_change *change,
                                          size_t most_causes)
{
    struct tp_owned_phrases details = {0};
    struct tp_buffer phrase = {0};
    if (change->per_run_changed) {
        tp_buffer_printf(&phrase, "%s per run: ", change->per_run_effect_ns > 0 ? "slower" : "faster");
        tp_say_durations(&phrase, per_run_ns(&change->before), per_run_ns(&change->after));
        tp_buffer_printf(&phrase, " (%s)", tp_change_figure(change->per_run_effect_ns).text);
        tp_add_owned_phrase(&details, &phrase);
    }
    if (change->count_changed) {
        tp_buffer_printf(&phrase, "run %s often: ", change->count_effect_ns > 0 ? "more" : "less");
        tp_say_counts(&phrase, change->before.count, change->after.count);
        tp_buffer_printf(&phrase, " times (%s)", tp_change_figure(change->count_effect_ns).text);
        tp_add_owned_phrase(&details, &phrase);
    }
    if (change->before.name && change->after.name)
        add_causes(&details, change, most_causes);
    if (change->before.name && change->after.name && change->before.name != change->after.name) {
        tp_buffer_text(&phrase, "was called ");
        tp_quote_kernel(&phrase, diff->kernel_names, change->before.name);
        tp_add_owned_phrase(&details, &phrase);
    }
    if (change->kind == TP_CHANGE_NEW && change->regression)
        TP_PUSH(details.list, tp_strdup("its line's new kernels take longer than those that vanished"));
    if (diff->workload->tracks[change->track].communication)
        TP_PUSH(details.list, tp_strdup("not judged: communication is mostly waiting"));
    if (change->line) {
        tp_buffer_text(&phrase, "launched ");
        tp_quote_line(&phrase, change->line);
        tp_add_owned_phrase(&details, &phrase);
    }
    return details;
}
