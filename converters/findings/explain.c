#include "converters/findings/explain.h"

#include "converters/compare/cost.h"
#include "converters/findings/compute_findings.h"
#include "converters/findings/host_findings.h"
#include "converters/findings/machine_findings.h"
#include "converters/findings/rank_findings.h"
#include "converters/util/units.h"

#include <math.h>

// Of the whole change, for a part of it to get a finding of its own.
#define LEAST_SHARE 0.2

// Changes that are no entry of the ledger but can move all of them. Each adds a finding if it has one, and
// those lead the answer.
static void (*const circumstances[])(struct tp_explanation *) = {tp_find_region_changes,
                                                                 tp_find_recomputation};

static double entry_effect_ns(const struct tp_explanation *explanation, enum tp_entry entry)
{
    return explanation->profiles[TP_AFTER]->ns[entry] * explanation->runs[TP_AFTER]->steps.scale -
           explanation->profiles[TP_BEFORE]->ns[entry] * explanation->runs[TP_BEFORE]->steps.scale;
}

static void explain_entries(struct tp_explanation *explanation)
{
    bool done[TP_ENTRIES] = {[TP_ENTRY_COMMUNICATION] = explanation->processes[TP_AFTER]};
    for (bool first = true;; first = false) {
        enum tp_entry next = TP_ENTRY_COMPUTE;
        double most_ns = -INFINITY;
        for (enum tp_entry entry = 0; entry <= TP_ENTRY_IDLE; entry++) {
            double ns = explanation->direction * entry_effect_ns(explanation, entry);
            next = !done[entry] && ns > most_ns ? entry : next;
            most_ns = !done[entry] && ns > most_ns ? ns : most_ns;
        }
        if (most_ns <= (first ? 0 : explanation->least_ns))
            return;
        done[next] = true;
        if (next == TP_ENTRY_COMPUTE)
            tp_find_compute_changes(explanation, explanation->direction * most_ns);
        else
            tp_find_ledger_changes(explanation, next);
    }
}

// Goes on with the late rank's own ledger.
static bool explain_late_rank(struct tp_explanation *explanation, double effect_ns)
{
    struct tp_process_summary *processes[TP_SIDES];
    if (!tp_find_late_rank(explanation, effect_ns, processes))
        return false;
    struct tp_step_profile profiles[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        profiles[side] = tp_process_steps(explanation->runs[side]->summary.names, &processes[side]);
        explanation->profiles[side] = &profiles[side];
        explanation->processes[side] = processes[side];
    }
    explain_entries(explanation);
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        tp_step_profile_release(&profiles[side]);
        explanation->profiles[side] = &explanation->runs[side]->steps.profile;
        explanation->processes[side] = NULL;
    }
    return true;
}

static void say_interludes(struct tp_buffer *phrase, const struct tp_step_profile *profile)
{
    const struct tp_stats *interludes = &profile->outliers;
    if (!interludes->count) {
        tp_buffer_text(phrase, "none");
        return;
    }
    tp_say_count(phrase, (double)interludes->count / (double)profile->gpus);
    tp_buffer_printf(phrase, " x %s",
                     tp_duration_figure((double)interludes->total_ns / (double)interludes->count).text);
}

static void explain_outside(struct tp_explanation *explanation, const struct tp_step_change *step)
{
    double effect_ns = step->interlude_effect_ns + step->outside_effect_ns;
    struct tp_buffer title = {0};
    tp_buffer_printf(&title, "Work outside the usual steps costs %s more for each of them",
                     tp_duration_figure(effect_ns).text);
    struct tp_diff_finding *finding = tp_add_finding(explanation, TP_ENTRY_COMPUTE, &title, NAN, NAN);
    if (step->interlude_effect_ns > 0) {
        tp_buffer_text(&title, "steps with much other work: ");
        say_interludes(&title, explanation->profiles[TP_BEFORE]);
        tp_buffer_text(&title, " -> ");
        say_interludes(&title, explanation->profiles[TP_AFTER]);
        tp_add_detail(finding, &title);
    }
    tp_find_compute_changes(explanation, effect_ns);
}

struct tp_diff_findings tp_explain_steps(const struct tp_workload *workload,
                                         const struct tp_step_change *step, size_t after,
                                         struct tp_kernel_set *kernel_names)
{
    const struct tp_workload_run *runs[] = {&workload->runs[step->typical], &workload->runs[after]};
    double effect_ns = step->change.effect_ns;
    double outside_ns = step->interlude_effect_ns + step->outside_effect_ns;
    struct tp_explanation explanation = {.workload = workload,
                                         .runs = {runs[0], runs[1]},
                                         .profiles = {&runs[0]->steps.profile, &runs[1]->steps.profile},
                                         .by_step = true,
                                         .direction = step->change.kind == TP_CHANGE_FASTER ? -1 : 1,
                                         .least_ns = LEAST_SHARE * fmax(fabs(effect_ns), outside_ns),
                                         .kernel_names = kernel_names};
    if (step->change.kind == TP_CHANGE_NONE)
        return explanation.findings;
    if (explanation.direction > 0 && tp_is_mostly_outside(step)) {
        explain_outside(&explanation, step);
        return explanation.findings;
    }
    if (tp_find_machine_changes(&explanation, effect_ns, tp_entry_ns(runs[TP_BEFORE], TP_ENTRY_COMPUTE)))
        return explanation.findings;
    for (size_t i = 0; i < TP_COUNT(circumstances); i++)
        circumstances[i](&explanation);
    if (!explanation.profiles[TP_BEFORE]->has_ledger || !explanation.profiles[TP_AFTER]->has_ledger) {
        // Only estimates of the kernels remain, and their error must not pass for a cause.
        struct tp_change total =
            tp_compare_track(workload, TP_ALL_KERNELS, (struct tp_run_set){&step->typical, 1},
                             (struct tp_run_set){&after, 1}, 0);
        if (total.kind == step->change.kind)
            tp_find_compute_changes(&explanation, effect_ns);
        tp_causes_release(&total.causes);
    } else if (explanation.direction * entry_effect_ns(&explanation, TP_ENTRY_COMMUNICATION) <=
                   explanation.least_ns ||
               !explain_late_rank(&explanation, effect_ns)) {
        explain_entries(&explanation);
    }
    return explanation.findings;
}

static struct tp_diff_findings explain_kernels(const struct tp_workload *workload, size_t before,
                                               size_t after, double effect_ns,
                                               struct tp_kernel_set *kernel_names)
{
    struct tp_explanation explanation = {.workload = workload,
                                         .runs = {&workload->runs[before], &workload->runs[after]},
                                         .direction = effect_ns < 0 ? -1 : 1,
                                         .least_ns = LEAST_SHARE * fabs(effect_ns),
                                         .kernel_names = kernel_names};
    if (effect_ns != 0 &&
        !tp_find_machine_changes(&explanation, effect_ns, explanation.runs[TP_BEFORE]->total.time_ns))
        tp_find_compute_changes(&explanation, effect_ns);
    return explanation.findings;
}

struct tp_diff_findings tp_explain(const struct tp_workload *workload, const struct tp_comparison *comparison,
                                   size_t before, size_t after, struct tp_kernel_set *kernel_names)
{
    if (comparison->by_step)
        return tp_explain_steps(workload, &comparison->step, after, kernel_names);
    bool changed = comparison->total.kind != TP_CHANGE_NONE || comparison->verdict == TP_VERDICT_REGRESSION;
    return explain_kernels(workload, before, after, changed ? comparison->total.effect_ns : 0, kernel_names);
}

void tp_diff_findings_release(struct tp_diff_findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        struct tp_diff_finding *finding = &findings->list.items[i];
        tp_phrases_release(&finding->details);
        free(finding->place);
        free(finding->title);
    }
    free(findings->list.items);
    *findings = (struct tp_diff_findings){0};
}
