// The machine is ruled out first. Then come the settings, the circumstances, a late rank if communication
// grew, and the ledger's entries by what their findings would save, or else by how far they moved. After a
// late rank, the entries are that rank's own.
#include "converters/findings/explain.h"

#include "converters/findings/explanation.h"
#include "converters/query/step_kinds.h"

// Of the whole change, for a part of it to get a finding of its own.
#define LEAST_SHARE 0.2

// Changes that are no entry of the ledger but can move all of them. Each adds a finding if it has one, and
// those lead the answer.
static void (*const circumstances[])(struct tp_explanation *) = {
    tp_find_graph_changes, tp_find_compilation_changes, tp_find_recomputation};

static void explain_entry(struct tp_explanation *explanation, enum tp_entry entry)
{
    size_t first = explanation->findings.list.count;
    double rest_ns = explanation->direction * tp_growth_ns(explanation, entry);
    double other_kernels_ns = 0;
    if (entry == TP_ENTRY_COMPUTE)
        other_kernels_ns = tp_find_compute_changes(explanation, rest_ns);
    else
        tp_find_ledger_changes(explanation, entry);
    struct tp_finding *findings = explanation->findings.list.items;
    for (size_t i = first; i < explanation->findings.list.count; i++)
        rest_ns -= findings[i].ns - findings[i].before_ns;
    // Kernels overlap and operators are sampled, so compute's parts can exceed it though no other kernel
    // shrank.
    bool is_observed = entry != TP_ENTRY_COMPUTE || other_kernels_ns / rest_ns > 0.5;
    if (explanation->direction * rest_ns < 0 && is_observed && !explanation->processes[TP_AFTER])
        findings[first].rest_ns = rest_ns;
}

static void explain_entries(struct tp_explanation *explanation)
{
    TP_FREED TP_ARRAY(enum tp_entry) entries = {0};
    for (enum tp_entry entry = 0; entry <= TP_ENTRY_IDLE; entry++)
        if (entry != TP_ENTRY_COMMUNICATION || !explanation->processes[TP_AFTER])
            TP_PUSH(entries, entry);
    TP_SORT_BY(entry, entries, -tp_growth_ns(explanation, *entry));
    size_t first = explanation->findings.list.count;
    TP_EACH(entry, entries)
        if (tp_growth_ns(explanation, *entry) > (entry == entries.items ? 0 : explanation->least_ns))
            explain_entry(explanation, *entry);
    TP_ARRAY(struct tp_finding)
    found = {explanation->findings.list.items + first, .count = explanation->findings.list.count - first};
    bool all_known = true;
    TP_EACH(finding, found)
        all_known &= finding->has_saving;
    if (all_known)
        TP_SORT_BY(finding, found, -finding->saves_ns);
}

static struct tp_finding_list explain_late_rank(struct tp_explanation rank)
{
    struct tp_names *names = rank.runs[TP_AFTER]->summary.names;
    TP_SCOPED(tp_step_profile) before = tp_process_steps(names, &rank.processes[TP_BEFORE]);
    TP_SCOPED(tp_step_profile) after = tp_process_steps(names, &rank.processes[TP_AFTER]);
    rank.profiles[TP_BEFORE] = &before;
    rank.profiles[TP_AFTER] = &after;
    explain_entries(&rank);
    return rank.findings;
}

// "2 x 256 ms". kind may be NULL.
static const char *series_phrase(const struct tp_kind_profile *kind)
{
    const struct tp_step_profile *steps = kind ? &kind->steps : NULL;
    if (!steps || !(steps->beside_series > 0))
        return "none";
    return tp_text("%s x %s", tp_count_phrase(steps->beside_series),
                   tp_duration_figure(steps->beside_ns / steps->beside_series).text);
}

// Adds a detail for each kind beside the main loop, and returns the name of the one that grew most.
static const char *describe_kinds_beside(struct tp_finding *finding, const struct tp_explanation *explanation)
{
    const struct tp_workload_run *const *runs = explanation->runs;
    TP_SCOPED(tp_kind_profiles)
    before = tp_summary_kinds(&runs[TP_BEFORE]->summary, explanation->profiles[TP_BEFORE]);
    TP_SCOPED(tp_kind_profiles)
    after = tp_summary_kinds(&runs[TP_AFTER]->summary, explanation->profiles[TP_AFTER]);
    const char *name = NULL;
    double most_ns = 0;
    TP_EACH(kind, after.list) {
        const struct tp_kind_profile *old = NULL;
        TP_EACH(other, before.list)
            old = other->steps.kind == kind->steps.kind ? other : old;
        if (!kind->beside)
            continue;
        tp_add_detail(
            finding, "%s: %s in %s steps -> %s in %s", tp_quoted(tp_short_kind(kind->steps.kind)),
            series_phrase(old), tp_count_figure(explanation->profiles[TP_BEFORE]->leader->steps.steady).text,
            series_phrase(kind), tp_count_figure(explanation->profiles[TP_AFTER]->leader->steps.steady).text);
        double growth_ns = kind->steps.beside_ns - (old ? old->steps.beside_ns : 0);
        if (!name || growth_ns > most_ns) {
            name = tp_short_kind(kind->steps.kind);
            most_ns = growth_ns;
        }
    }
    return name;
}

static void explain_beside(struct tp_explanation *explanation, const struct tp_run_pair *pair)
{
    double effect_ns = pair->beside_ns + pair->after_ns;
    struct tp_finding *finding = tp_add_finding(explanation, TP_ENTRY_COMPUTE, "", NAN, NAN);
    const char *kind = pair->beside_ns > pair->after_ns ? describe_kinds_beside(finding, explanation) : NULL;
    finding->title =
        tp_text("Work outside the usual steps costs %s more for each of them%s%s",
                tp_duration_figure(effect_ns).text, kind ? ", most in " : "", kind ? tp_quoted(kind) : "");
    // That the same work comes more often is the whole answer, and its kernels would only repeat it.
    if (effect_ns - pair->more_often_ns > explanation->least_ns)
        tp_find_compute_changes(explanation, effect_ns);
}

static void explain_between(struct tp_explanation *explanation, double effect_ns)
{
    const struct tp_run_steps *old = &explanation->runs[TP_BEFORE]->steps,
                              *now = &explanation->runs[TP_AFTER]->steps;
    const char *title =
        tp_text("Time between the steps, for each: %s",
                tp_durations_phrase(old->times.between.ns * old->scale, now->times.between.ns * now->scale));
    tp_add_finding(explanation, TP_ENTRY_IDLE, title, NAN, NAN);
    TP_SCOPED(tp_step_profile)
    before = tp_between_steps(&explanation->runs[TP_BEFORE]->summary, &old->profile);
    TP_SCOPED(tp_step_profile) after = tp_between_steps(&explanation->runs[TP_AFTER]->summary, &now->profile);
    struct tp_explanation own = *explanation;
    own.profiles[TP_BEFORE] = &before;
    own.profiles[TP_AFTER] = &after;
    tp_find_setting_changes(&own, effect_ns);
    for (enum tp_entry entry = TP_ENTRY_IDLE; entry > TP_ENTRY_COMPUTE; entry--) {
        effect_ns -= tp_growth_ns(&own, entry);
        if (tp_growth_ns(&own, entry) > own.least_ns)
            tp_find_ledger_changes(&own, entry);
    }
    explanation->findings = own.findings;
    if (effect_ns > explanation->least_ns && before.has_ledger && after.has_ledger)
        tp_find_compute_changes(explanation, effect_ns);
}

static void explain_outside(struct tp_explanation *explanation, const struct tp_run_pair *pair)
{
    explanation->unit = TP_PER_STEP_WITH_THE_REST;
    if (pair->between_ns > pair->beside_ns + pair->after_ns)
        explain_between(explanation, pair->between_ns);
    else
        explain_beside(explanation, pair);
}

static void explain_inside(struct tp_explanation *explanation, const struct tp_step_change *step,
                           size_t after)
{
    double effect_ns = step->change.effect_ns;
    if (tp_find_machine_changes(explanation, effect_ns,
                                tp_entry_ns(explanation->runs[TP_BEFORE], TP_ENTRY_COMPUTE)))
        return;
    tp_find_setting_changes(explanation, effect_ns);
    for (size_t i = 0; i < TP_COUNT(circumstances); i++)
        circumstances[i](explanation);
    if (!explanation->profiles[TP_BEFORE]->has_ledger || !explanation->profiles[TP_AFTER]->has_ledger) {
        // Only estimates of the kernels remain, and their error must not pass for a cause.
        struct tp_change total = tp_compare_track(explanation->workload, TP_ALL_KERNELS,
                                                  (struct tp_run_set){&step->typical, 1}, after, 0);
        if (total.kind == (explanation->direction > 0 ? TP_CHANGE_SLOWER : TP_CHANGE_FASTER))
            tp_find_compute_changes(explanation, effect_ns);
        return;
    }
    if (tp_growth_ns(explanation, TP_ENTRY_COMMUNICATION) > explanation->least_ns)
        tp_find_late_rank(explanation, effect_ns);
    if (explanation->processes[TP_AFTER])
        explanation->findings = explain_late_rank(*explanation);
    else
        explain_entries(explanation);
}

struct tp_finding_list tp_explain_steps(const struct tp_workload *workload, const struct tp_step_change *step,
                                        size_t after, struct tp_kernel_set *kernel_names)
{
    const struct tp_workload_run *runs[] = {&workload->runs[step->typical], &workload->runs[after]};
    struct tp_explanation explanation = {
        .workload = workload,
        .runs = {runs[0], runs[1]},
        .profiles = {&runs[0]->steps.profile, &runs[1]->steps.profile},
        .unit = TP_PER_STEP,
        .direction = step->change.kind == TP_CHANGE_FASTER ? -1 : 1,
        .least_ns = LEAST_SHARE * fmax(fabs(step->change.effect_ns), tp_outside_effect_ns(step)),
        .kernel_names = kernel_names};
    if (step->figure == TP_FIGURE_WITH_THE_REST)
        explain_outside(&explanation, &step->pair);
    else if (step->figure != TP_FIGURE_LOOP && (step->verdict || step->change.kind != TP_CHANGE_NONE))
        explain_inside(&explanation, step, after);
    return explanation.findings;
}

struct tp_finding_list tp_explain(const struct tp_workload *workload, const struct tp_comparison *comparison,
                                  size_t before, size_t after, struct tp_kernel_set *kernel_names)
{
    if (comparison->by_step)
        return tp_explain_steps(workload, &comparison->step, after, kernel_names);
    double effect_ns = comparison->total.effect_ns;
    struct tp_explanation explanation = {.workload = workload,
                                         .runs = {&workload->runs[before], &workload->runs[after]},
                                         .direction = effect_ns < 0 ? -1 : 1,
                                         .least_ns = LEAST_SHARE * fabs(effect_ns),
                                         .kernel_names = kernel_names};
    bool changed = comparison->total.kind != TP_CHANGE_NONE || comparison->verdict == TP_VERDICT_REGRESSION;
    if (changed && effect_ns != 0 &&
        !tp_find_machine_changes(&explanation, effect_ns, workload->runs[before].total.time_ns)) {
        tp_find_setting_changes(&explanation, effect_ns);
        tp_find_compute_changes(&explanation, effect_ns);
    }
    return explanation.findings;
}
