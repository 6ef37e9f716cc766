// Tells a change of the program from a slower host, when the host's part of a step has grown. A slower host
// spreads over all causes alike, so only those that grew far beyond the rest count as new.
#include "converters/compare/cost.h"
#include "converters/compare/step_change.h"

// A cause is one that the baseline lacks if it grew this many times over.
#define NEW_CAUSE_FACTOR 3.0
#define NEW_CAUSE_TOTAL_FACTOR 2.0
// Of the host's growth. A slower host spreads over all its code and its launches.
#define HOST_CODE_MAJORITY 0.6
// Counts of launches, calls and bytes that differ by less are the same.
#define COUNT_NOISE 0.05
#define SAMPLE_DEVIATIONS 3.0

static bool has_grown(double before, double after)
{
    return after > (1 + COUNT_NOISE) * before && after - before >= 0.5;
}

struct search {
    const struct tp_run_steps *steps[TP_SIDES];
    const struct tp_cost_pair *costs;
    double growth_ns;
    // What launching and waits lost together. A gap counts as host code from some length on, so a slightly
    // slower host can move all of its time there.
    double taken_over_ns;
};

// Whether the group got more samples than chance would give it, had both runs the same rate.
static bool exceeds_sampling_noise(const struct search *search, const struct tp_cost_group *group)
{
    double steps[TP_SIDES];
    double sampled_ns = 0;
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        steps[side] = (double)search->steps[side]->profile.accounted / search->steps[side]->scale;
        sampled_ns += group->sides[side].ns * steps[side];
    }
    // The run with fewer steps has more of the variance.
    double period_ns = (search->steps[TP_BEFORE]->profile.sample_period_ns * steps[TP_AFTER] +
                        search->steps[TP_AFTER]->profile.sample_period_ns * steps[TP_BEFORE]) /
                       (steps[TP_BEFORE] + steps[TP_AFTER]);
    // A sample in a short gap also stands for the gaps up to the next such sample. Their number is random
    // too, which up to doubles the variance.
    const struct tp_measures *after = &group->sides[TP_AFTER];
    double sample_ns = 2 * period_ns - fmin(period_ns, after->ns / after->count);
    double deviation_ns = sqrt(sample_ns * sampled_ns / (steps[TP_BEFORE] * steps[TP_AFTER]));
    return tp_effect_ns(group) > SAMPLE_DEVIATIONS * deviation_ns;
}

static bool is_new_cause(const struct search *search, const struct tp_cost_group *group, bool by_function)
{
    const struct tp_row *top = group->top[TP_AFTER];
    const struct tp_measures *sides = group->sides;
    enum tp_cause cause = top ? top->key.cause : TP_CAUSE_UNKNOWN;
    if (cause == TP_CAUSE_UNKNOWN || cause == TP_CAUSE_LAUNCH_RATE || cause == TP_CAUSE_LAUNCH_LATENCY ||
        round(top->sum.steps * (double)search->steps[TP_AFTER]->profile.accounted) < TP_FEWEST_RECURRENCES)
        return false;
    bool is_code = cause == TP_CAUSE_HOST_CODE;
    // The sum of host code is measured, and only its division is sampled.
    bool is_sampled = is_code ? by_function : tp_is_sampled_cause(cause);
    if ((is_sampled && !exceeds_sampling_noise(search, group)) ||
        (is_code && tp_effect_ns(group) < HOST_CODE_MAJORITY * search->growth_ns))
        return false;
    double before_ns = sides[TP_BEFORE].ns + (is_code ? search->taken_over_ns : 0);
    return sides[TP_AFTER].ns > (by_function ? NEW_CAUSE_FACTOR : NEW_CAUSE_TOTAL_FACTOR) * before_ns ||
           has_grown(sides[TP_BEFORE].bytes, sides[TP_AFTER].bytes);
}

static struct tp_key by_cause_and_function(struct tp_names *names, const struct tp_row *row)
{
    struct tp_key key = tp_by_cause(names, row);
    key.scope = row->key.stack ? tp_user_call(row->key.stack)->function : NULL;
    return key;
}

static double new_causes_ns(const struct search *search, bool by_function)
{
    TP_FREED tp_cost_groups groups =
        tp_group_costs(search->costs, by_function ? by_cause_and_function : tp_by_cause, 1);
    double new_ns = 0;
    TP_EACH(group, groups)
        if (is_new_cause(search, group, by_function))
            new_ns += tp_effect_ns(group);
    return new_ns;
}

static bool has_host_collector(const struct tp_run_steps *steps)
{
    return steps->profile.leader->header->sample_period_ns > 0;
}

double tp_newly_caused_ns(const struct tp_workload_run *before, const struct tp_workload_run *after,
                          double growth_ns)
{
    const struct tp_run_steps *old = &before->steps;
    const struct tp_run_steps *now = &after->steps;
    // These stop the host from running ahead, and so bare all its other work too.
    static const enum tp_cause stops[] = {TP_CAUSE_WAIT, TP_CAUSE_ALLOCATOR, TP_CAUSE_LOADING};
    for (size_t i = 0; i < TP_COUNT(stops) && has_host_collector(old); i++)
        if (has_grown(tp_calls_per_step(before, &old->profile, stops[i]),
                      tp_calls_per_step(after, &now->profile, stops[i])))
            return growth_ns;
    if (has_grown(old->compiled_regions, now->compiled_regions))
        return growth_ns;
    double caused_ns = 0;
    if (has_grown(old->launches, now->launches))
        caused_ns = tp_step_ns(before) * (now->launches / fmax(old->launches, 1) - 1);
    if (old->profile.has_ledger && now->profile.has_ledger &&
        has_host_collector(old) == has_host_collector(now)) {
        TP_SCOPED(tp_cost_pair)
        costs = tp_ledger_costs((const struct tp_workload_run *[]){before, after},
                                (const struct tp_step_profile *[]){&old->profile, &now->profile});
        double gained_ns =
            tp_cause_effect_ns(&costs, TP_CAUSE_LAUNCH_RATE) + tp_cause_effect_ns(&costs, TP_CAUSE_WAIT);
        struct search search = {{old, now}, &costs, growth_ns, fmax(-gained_ns, 0)};
        caused_ns += fmax(new_causes_ns(&search, true), new_causes_ns(&search, false));
    }
    return fmin(caused_ns, growth_ns);
}

double tp_newly_caused_since_ns(const struct tp_workload *workload, struct tp_run_set runs,
                                const struct tp_workload_run *after, double growth_ns)
{
    double caused_ns = growth_ns;
    size_t bad_nights = runs.count > 2;
    for (size_t i = 0; i < runs.count && caused_ns > 0; i++) {
        double ns = tp_newly_caused_ns(&workload->runs[runs.indices[i]], after, growth_ns);
        // One bad night does not make a cause a usual one.
        if (ns < caused_ns / 2 && bad_nights)
            bad_nights--;
        else
            caused_ns = fmin(caused_ns, ns);
    }
    return caused_ns;
}
