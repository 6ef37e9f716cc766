// The GPU idles after a wait for as long as the host's next code takes, so that time has two causes. Between
// two runs it goes to the one that is new: to the wait if the other run lacks it or makes it far more or less
// often, and otherwise to the code.
#include "converters/compare/cost.h"

// A step has more waits from this factor on. Those of logging or saving make its mean vary a little.
#define MORE_WAITS 1.05
// For the waits of one line, whose number may follow the data or a server's load.
#define MANY_MORE_WAITS 1.5

// How often a step waits, at each line and in timed calls.
struct waits {
    struct tp_table lines;
    double calls;
};

double tp_calls_per_step(const struct tp_workload_run *run, const struct tp_step_profile *profile,
                         enum tp_cause cause)
{
    double calls = 0;
    TP_EACH(call, profile->calls.rows)
        if (call->key.cause == cause && !tp_is_asynchronous_call(call->key.detail))
            calls += call->sum.count;
    return calls * run->steps.scale;
}

static struct waits count_waits(const struct tp_workload_run *run, const struct tp_step_profile *profile)
{
    TP_SCOPED(tp_table) rows = {0};
    TP_EACH(call, profile->calls.rows)
        if (call->key.cause == TP_CAUSE_WAIT)
            tp_table_add(&rows, &call->key, call);
    // An inferred wait was no call, so the gaps after it are counted.
    TP_EACH(gap, profile->costs.rows)
        if (gap->key.cause == TP_CAUSE_WAIT && gap->key.inferred)
            tp_table_add(&rows, &gap->key, gap);
    tp_table_scale(&rows, run->steps.scale);
    return (struct waits){tp_table_group(&rows, run->summary.names, tp_by_own_line),
                          tp_calls_per_step(run, profile, TP_CAUSE_WAIT)};
}

// An edit makes a line look new, so a timed wait is new only if the step has more of them.
static bool is_new_wait(struct waits *own, struct waits *other, struct tp_key line, bool inferred)
{
    const struct tp_row *here = tp_table_find(&own->lines, &line);
    const struct tp_row *there = tp_table_find(&other->lines, &line);
    if (!there)
        return inferred || own->calls > MORE_WAITS * other->calls;
    return here && fmax(here->sum.count, there->sum.count) >
                       MANY_MORE_WAITS * fmin(here->sum.count, there->sum.count);
}

static struct tp_key cause_between_runs(struct tp_names *names, struct tp_key key, struct waits *own,
                                        struct waits *other)
{
    bool is_wait = key.cause == TP_CAUSE_WAIT;
    bool is_sampled_code = key.cause == TP_CAUSE_HOST_CODE && !key.inferred;
    if (!key.other || !key.stack || (!is_wait && !is_sampled_code))
        return key;
    struct tp_key line = {.stack = tp_line_identity(names, tp_user_call(is_wait ? key.stack : key.other))};
    bool is_new = is_new_wait(own, other, line, key.inferred);
    if (is_wait == is_new)
        return key;
    if (is_wait)
        return tp_code_after_wait(key);
    return (struct tp_key){
        .cause = TP_CAUSE_WAIT, .stack = key.other, .other = key.stack, .activity = key.activity};
}

struct tp_cost_pair tp_ledger_costs(const struct tp_workload_run *const runs[TP_SIDES],
                                    const struct tp_step_profile *const profiles[TP_SIDES])
{
    struct tp_cost_pair costs = {.names = runs[TP_AFTER]->summary.names};
    struct waits waits[] = {count_waits(runs[TP_BEFORE], profiles[TP_BEFORE]),
                            count_waits(runs[TP_AFTER], profiles[TP_AFTER])};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_EACH(row, profiles[side]->costs.rows) {
            struct tp_measures sum = {0};
            tp_measures_add(&sum, &row->sum, runs[side]->steps.scale);
            sum.steps = row->sum.steps;
            tp_add_cost(&costs, side, cause_between_runs(costs.names, row->key, &waits[side], &waits[!side]),
                        sum);
        }
    }
    tp_table_release(&waits[TP_BEFORE].lines);
    tp_table_release(&waits[TP_AFTER].lines);
    return costs;
}

double tp_cause_effect_ns(const struct tp_cost_pair *costs, enum tp_cause cause)
{
    TP_SCOPED(tp_table) change = tp_table_by(&costs->sides[TP_AFTER], TP_BY(cause));
    TP_SCOPED(tp_table) before = tp_table_by(&costs->sides[TP_BEFORE], TP_BY(cause));
    tp_table_subtract(&change, &before);
    return tp_table_row(&change, &(struct tp_key){.cause = cause})->sum.ns;
}
