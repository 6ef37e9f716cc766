#include "converters/findings/job_causes.h"

#include "converters/compare/cost.h"
#include "converters/findings/cause_text.h"
#include "converters/findings/job_text.h"
#include "converters/knowledge/start_up.h"

#define COMPILING "compiling"

static bool compiles(const struct tp_key *key)
{
    return tp_is_compiling(tp_job_cause_title(key));
}

// An activity is one cause wherever most of it was, since that place moves from run to run.
static struct tp_key by_cause(struct tp_names *names, const struct tp_row *row)
{
    const struct tp_key *key = &row->key;
    const char *title = compiles(key) ? COMPILING : tp_job_cause_title(key);
    bool has_own_line = !compiles(key) &&
                        (key->part == TP_PART_STALL || (key->cause == TP_CAUSE_HOST_CODE && !key->activity));
    return (struct tp_key){.activity = title ? tp_names_text(names, title) : NULL,
                           .stack = has_own_line ? tp_by_own_line(names, row).stack : NULL};
}

static void describe_compiling(struct tp_job_cause *cause, const struct tp_cost_pair *costs,
                               const struct tp_cost_group *group)
{
    enum tp_side colder = tp_effect_ns(group) > 0 ? TP_AFTER : TP_BEFORE;
    TP_SCOPED(tp_table) compilers = {0};
    TP_EACH(row, costs->sides[colder].rows)
        if (compiles(&row->key))
            tp_table_row(&compilers, &(struct tp_key){.activity = tp_job_cause_title(&row->key)})->sum.ns +=
                row->sum.ns;
    tp_table_sort(&compilers);
    struct tp_phrases shares = {0};
    TP_EACH_IN(row, compilers.rows.items, TP_MIN(compilers.rows.count, TP_COUNT(cause->compilers.items))) {
        struct tp_compiler_share compiler = {tp_compiler_in(row->key.activity),
                                             row->sum.ns / cause->ns[colder]};
        cause->compilers.items[cause->compilers.count++] = compiler;
        tp_add_phrase(&shares, tp_text("%s %.0f%%", compiler.name, 100 * compiler.share));
    }
    const struct tp_call *stack = tp_cause_stack(&group->top[colder]->key);
    cause->text = tp_concat(tp_joined(&shares, ", "), ", most in ",
                            stack ? tp_quoted(tp_temporary(tp_place_text(stack, 2))) : "");
    double cache_ns = 0;
    TP_EACH(row, costs->sides[!colder].rows)
        cache_ns += tp_loads_from_cache(row->key.activity) ? row->sum.ns : 0;
    // A cold start looks into the caches too.
    cause->cache_ns = cache_ns > cause->ns[!colder] ? cache_ns : 0;
}

static struct tp_job_cause cause_of(const struct tp_cost_pair *costs, const struct tp_cost_group *group)
{
    const struct tp_key *key = &group->top[tp_effect_ns(group) > 0 ? TP_AFTER : TP_BEFORE]->key;
    const char *text = tp_job_cause_text(key);
    struct tp_job_cause cause = {group->key.activity,
                                 strcmp(text, group->key.activity) == 0 ? text : tp_quoted(text),
                                 tp_user_call(tp_cost_stack(key) ? tp_cost_stack(key) : key->other),
                                 .ns = {group->sides[TP_BEFORE].ns, group->sides[TP_AFTER].ns}};
    if (compiles(key))
        describe_compiling(&cause, costs, group);
    return cause;
}

tp_job_causes tp_explain_part(const struct tp_workload *workload, const struct tp_job_change *job,
                              enum tp_part part)
{
    const struct tp_workload_run *runs[] = {&workload->runs[job->reference],
                                            &workload->runs[workload->run_count - 1]};
    TP_SCOPED(tp_cost_pair) costs = {.names = runs[TP_AFTER]->summary.names};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_SCOPED(tp_whole_job) whole = tp_summary_whole_job(&runs[side]->summary);
        double scale = side == TP_AFTER ? job->work : 1;
        TP_EACH(row, whole.rows.rows)
            if (row->key.part == part && tp_is_programs_doing(&row->key) && !tp_is_estimate(&row->key) &&
                (job->from_process_start || !tp_has_activity(&row->key, TP_BEFORE_CUDA)))
                tp_add_cost(
                    &costs, side, row->key,
                    (struct tp_measures){.ns = row->sum.ns * (tp_grows_with_work(&row->key) ? scale : 1)});
    }
    double direction = tp_part_effect_ns(&job->parts[part]) < 0 ? -1 : 1;
    TP_FREED tp_cost_groups groups = tp_group_costs(&costs, by_cause, direction);
    tp_job_causes causes = {0};
    TP_EACH(group, groups)
        if (group->key.activity && direction * tp_effect_ns(group) >= 1)
            TP_PUSH(causes, cause_of(&costs, group));
    return causes;
}

const char *tp_job_cause_phrase(const struct tp_job_cause *cause)
{
    const char *change = tp_text("%s (%s)", tp_change_figure(cause->ns[TP_AFTER] - cause->ns[TP_BEFORE]).text,
                                 tp_durations_phrase(cause->ns[TP_BEFORE], cause->ns[TP_AFTER]));
    return cause->compilers.count ? tp_text("%s %s: %s", cause->title, change, cause->text)
                                  : tp_text("%s: %s", cause->text, change);
}

const char *tp_cache_phrase(const struct tp_job_cause *cause)
{
    return cause->cache_ns ? tp_text("The %s loaded from a cache instead, in %s.",
                                     cause->ns[TP_AFTER] > cause->ns[TP_BEFORE] ? "baseline" : "new run",
                                     tp_duration_figure(cause->cache_ns).text)
                           : NULL;
}
