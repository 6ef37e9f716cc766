#include "converters/compare/new_causes.h"

#include "converters/compare/ledger_costs.h"

#include <math.h>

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
    // Before and after.
    const struct tp_run_steps *steps[TP_SIDES];
    struct tp_costs costs;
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
    return tp_group_effect_ns(group) > SAMPLE_DEVIATIONS * deviation_ns;
}

static bool is_new_cause(const struct search *search, const struct tp_cost_group *group, bool by_function)
{
    const struct tp_cost *top = group->top[TP_AFTER];
    const struct tp_measures *sides = group->sides;
    enum tp_cause cause = top ? top->blame.cause : TP_CAUSE_UNKNOWN;
    if (cause == TP_CAUSE_UNKNOWN || cause == TP_CAUSE_LAUNCH_RATE || cause == TP_CAUSE_LAUNCH_LATENCY ||
        round(top->recurrence * (double)search->steps[TP_AFTER]->profile.accounted) < TP_FEWEST_RECURRENCES)
        return false;
    bool is_code = cause == TP_CAUSE_HOST_CODE;
    // The sum of host code is measured, and only its division is sampled.
    bool is_sampled = is_code ? by_function : tp_is_sampled_cause(cause);
    if ((is_sampled && !exceeds_sampling_noise(search, group)) ||
        (is_code && tp_group_effect_ns(group) < HOST_CODE_MAJORITY * search->growth_ns))
        return false;
    double before_ns = sides[TP_BEFORE].ns + (is_code ? search->taken_over_ns : 0);
    return sides[TP_AFTER].ns > (by_function ? NEW_CAUSE_FACTOR : NEW_CAUSE_TOTAL_FACTOR) * before_ns ||
           has_grown(sides[TP_BEFORE].bytes, sides[TP_AFTER].bytes);
}

static double new_charges_ns(const struct search *search, bool by_function)
{
    struct tp_cost_groups groups =
        tp_group_costs(&search->costs, by_function ? tp_cause_and_function_key : tp_cause_key, 1);
    double new_ns = 0;
    for (size_t i = 0; i < groups.list.count; i++)
        if (is_new_cause(search, &groups.list.items[i], by_function))
            new_ns += tp_group_effect_ns(&groups.list.items[i]);
    free(groups.list.items);
    return new_ns;
}

static bool has_host_collector(const struct tp_workload_run *run)
{
    return run->steps.profile.leader->header->sample_period_ns > 0;
}

double tp_newly_caused_ns(const struct tp_workload_run *before, const struct tp_workload_run *after,
                          double growth_ns)
{
    const struct tp_run_steps *old = &before->steps;
    const struct tp_run_steps *new = &after->steps;
    // These stop the host from running ahead, and so bare all its other work too.
    static const enum tp_cause stops[] = {TP_CAUSE_WAIT, TP_CAUSE_ALLOCATOR, TP_CAUSE_LOADING};
    for (size_t i = 0; i < TP_COUNT(stops) && has_host_collector(before); i++)
        if (has_grown(tp_calls_per_step(&old->profile, stops[i]) * old->scale,
                      tp_calls_per_step(&new->profile, stops[i]) * new->scale))
            return growth_ns;
    if (has_grown(old->compiled_regions * old->scale, new->compiled_regions *new->scale))
        return growth_ns;
    double launches[] = {old->launches * old->scale, new->launches *new->scale};
    double caused_ns = has_grown(launches[0], launches[1])
                           ? tp_step_ns(before) * (launches[1] / fmax(launches[0], 1) - 1)
                           : 0;
    if (old->profile.has_ledger && new->profile.has_ledger &&
        has_host_collector(before) == has_host_collector(after)) {
        struct search search = {.steps = {old, new}, .growth_ns = growth_ns};
        search.costs = tp_ledger_costs((const struct tp_step_profile *[]){&old->profile, &new->profile},
                                       (double[]){old->scale, new->scale});
        search.taken_over_ns = fmax(-tp_cause_effect_ns(&search.costs, TP_CAUSE_LAUNCH_RATE) -
                                        tp_cause_effect_ns(&search.costs, TP_CAUSE_WAIT),
                                    0);
        caused_ns += fmax(new_charges_ns(&search, true), new_charges_ns(&search, false));
        free(search.costs.rows.items);
    }
    return fmin(caused_ns, growth_ns);
}

double tp_newly_caused_since_ns(const struct tp_workload *workload, struct tp_run_set runs,
                                const struct tp_workload_run *after, double growth_ns)
{
    double caused_ns = growth_ns;
    size_t spared = runs.count > 2;
    for (size_t i = 0; i < runs.count && caused_ns > 0; i++) {
        double ns = tp_newly_caused_ns(&workload->runs[runs.indices[i]], after, growth_ns);
        // One bad night does not make a cause a usual one.
        if (ns < caused_ns / 2 && spared)
            spared--;
        else
            caused_ns = fmin(caused_ns, ns);
    }
    return caused_ns;
}
