#include "converters/compare/run_pair.h"

#define TAIL 0.99

static const char *main_kind_beside(const struct tp_workload_run *run, const struct tp_workload_run *other)
{
    TP_EACH_OF(kind, &run->steps.profile.leader->steps, kinds)
        TP_EACH_OF(same, &other->steps.profile.leader->steps, kinds)
            if (!kind->beside && same->beside && strcmp(kind->name, same->name) == 0)
                return kind->name;
    return NULL;
}

static const char *other_loop(const struct tp_workload_run *const runs[TP_SIDES])
{
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const char *kind = main_kind_beside(runs[side], runs[!side]);
        if (kind)
            return tp_text("the main loops differ: that of the %s, '%s', runs beside another in the %s; "
                           "--step-kind compares one loop",
                           side ? "new run" : "baseline", kind, side ? "baseline" : "new run");
    }
    return NULL;
}

struct weighed {
    double ns;
    double weight;
};

static double weighed_quantile(const struct weighed *steps, size_t count, double fraction)
{
    double ns = NAN, below = 0;
    for (size_t i = 0; i < count && below < fraction; i++) {
        ns = steps[i].ns;
        below += steps[i].weight;
    }
    return ns;
}

static struct tp_timing as_judged(const struct tp_run_pair *pair, struct tp_timing timing)
{
    return pair->without_own_cost ? tp_without_own_cost(timing) : timing;
}

// The interval is that of the quantile's rank. Where it reaches past the slowest step, there are too few.
static struct tp_ratio compare_tails(const struct tp_run_pair *pair, const tp_matched_groups *matched)
{
    struct tp_ratio ratio = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_FREED TP_ARRAY(struct weighed) steps = {0};
        double squares = 0;
        TP_EACH(match, *matched)
            squares += match->weight * match->weight / match->sides[side]->count;
        double reach = tp_student_factor(INFINITY) * sqrt(TAIL * (1 - TAIL) * squares);
        if (TAIL + reach >= 1)
            return (struct tp_ratio){.log = NAN};
        TP_EACH(match, *matched) {
            const struct tp_stats *own = &match->sides[side]->durations;
            const struct tp_timing *mean = &match->sides[side]->mean;
            double kept = as_judged(pair, *mean).ns / mean->ns;
            for (size_t i = 0; i < own->bucket_count; i++)
                TP_PUSH(steps,
                        (struct weighed){kept * (double)tp_stats_bucket_ns(own, i),
                                         match->weight * (double)own->buckets[i].count / (double)own->count});
        }
        TP_SORT_BY(step, steps, step->ns);
        double sign = side == TP_AFTER ? 1 : -1, ns = weighed_quantile(steps.items, steps.count, TAIL);
        ratio.log += sign * log(ns);
        for (int end = -1; end <= 1; end += 2)
            tp_extend_reach(&ratio.steps[side],
                            sign * log(weighed_quantile(steps.items, steps.count, TAIL + end * reach) / ns));
    }
    return ratio;
}

// How often the baseline would have left its loop in as many steps as the new run has. What comes at a rate
// follows their number, and what comes once does not, so anything between the two is no change.
static double expected_series(const struct tp_workload_run *const runs[TP_SIDES], double scale)
{
    const struct tp_step_profile *old = &runs[TP_BEFORE]->steps.profile,
                                 *now = &runs[TP_AFTER]->steps.profile;
    double at_rate =
        old->beside_series * scale * tp_all_steps(runs[TP_AFTER]) / tp_all_steps(runs[TP_BEFORE]);
    return fmin(fmax(now->beside_series, fmin(old->beside_series, floor(at_rate))),
                fmax(old->beside_series, ceil(at_rate)));
}

static void add_the_rest(struct tp_run_pair *pair, const struct tp_workload_run *const runs[TP_SIDES],
                         struct tp_timing sides[TP_SIDES])
{
    const struct tp_run_times *old = &runs[TP_BEFORE]->steps.times, *now = &runs[TP_AFTER]->steps.times;
    const struct tp_step_profile *profile = &runs[TP_AFTER]->steps.profile;
    double steps = fmax((double)profile->leader->steps.steady, 1), scale = pair->load.scale;
    double rates[] = {expected_series(runs, scale) / steps, profile->beside_series / steps};
    struct tp_timing series[] = {as_judged(pair, old->series), as_judged(pair, now->series)};
    for (enum tp_side side = 0; side < TP_SIDES; side++)
        tp_timing_add(&sides[side], &series[side], rates[side]);
    pair->beside_ns = series[TP_AFTER].ns * rates[TP_AFTER] - series[TP_BEFORE].ns * rates[TP_BEFORE];
    pair->more_often_ns =
        pair->beside_ns - fmax(series[TP_AFTER].ns - series[TP_BEFORE].ns, 0) * rates[TP_AFTER];
    if (!old->has_between || !now->has_between)
        return;
    tp_timing_add(&sides[TP_BEFORE], &old->between, scale);
    tp_timing_add(&sides[TP_AFTER], &now->between, 1);
    pair->between_ns = now->between.ns - scale * old->between.ns;
    sides[TP_BEFORE].ns += old->after_ns / steps;
    sides[TP_AFTER].ns += now->after_ns / steps;
    pair->after_ns = (now->after_ns - old->after_ns) / steps;
}

// Between windows an evaluation only lengthens a step, and version 1 sets the whole step around it apart.
static bool holds_the_rest(const struct tp_workload_run *const runs[TP_SIDES])
{
    const struct tp_step_profile *old = &runs[TP_BEFORE]->steps.profile,
                                 *now = &runs[TP_AFTER]->steps.profile;
    return old->beside_series > 0 && (!old->leader->steps.n_kinds ||
                                      (tp_is_windowed(now->leader->header) && !(now->beside_series > 0)));
}

// Smaller grids in more steps are how a smaller batch looks, if nothing gives the samples. Its steps can then
// be faster while its work is slower, so the truth lies between the two.
static struct tp_ratio compare_loops(const struct tp_workload_run *const runs[TP_SIDES],
                                     const struct tp_run_pair *pair)
{
    const struct tp_run_steps *old = &runs[TP_BEFORE]->steps, *now = &runs[TP_AFTER]->steps;
    struct tp_ratio ratio = pair->figures[TP_FIGURE_STEP];
    double blocks = now->times.blocks / old->times.blocks;
    double grids = blocks * old->profile.runs / now->profile.runs;
    double steps = tp_all_steps(runs[TP_AFTER]) / tp_all_steps(runs[TP_BEFORE]);
    if (pair->load.is_known || !(blocks > 0 && fmax(blocks, grids) < TP_CLASS_RATIO && steps > 1))
        return (struct tp_ratio){.log = NAN};
    double more_steps = log(fmin(steps, 1 / blocks));
    ratio.log += more_steps;
    tp_extend_reach(&ratio.load, -more_steps);
    return ratio;
}

static void compare_kinds(struct tp_run_pair *pair, const tp_matched_groups *matched)
{
    for (size_t first = 0; first < matched->count;) {
        tp_matched_groups own = tp_groups_of_kind(matched, first);
        struct tp_timing sides[] = {as_judged(pair, tp_matched_mean(&own, TP_BEFORE)),
                                    as_judged(pair, tp_matched_mean(&own, TP_AFTER))};
        struct tp_ratio ratio = {.log = log(sides[TP_AFTER].ns / sides[TP_BEFORE].ns / pair->load.scale)};
        tp_discount_host(&ratio, sides, pair->host);
        const char *kind = own.items->sides[TP_AFTER]->kind;
        if (kind)
            pair->kinds.items[pair->kinds.count++] = (struct tp_kind_change){kind, expm1(ratio.log)};
        first += own.count;
    }
}

// Steps that are slow together widen the interval, and long ones that come at a fixed period narrow it.
static struct tp_timing with_their_order(struct tp_timing mean, const Tpagent__Steps *steps)
{
    mean.squared_error = fmax(mean.squared_error + steps->wander * mean.ns * mean.ns, 0);
    mean.excess_squares *= 1 - steps->regularity;
    return mean;
}

// Returns the logarithm that it took out for the hosts' speed.
static double set_figure(struct tp_run_pair *pair, enum tp_judged_figure figure,
                         const struct tp_timing sides[TP_SIDES], const double counts[TP_SIDES])
{
    struct tp_ratio *ratio = &pair->figures[figure];
    *ratio = tp_ratio_of(sides, counts);
    ratio->load = pair->load.doubt;
    return tp_discount_host(ratio, sides, pair->host);
}

const char *tp_compare_pair(struct tp_run_pair *pair, const struct tp_workload_run *before,
                            const struct tp_workload_run *after)
{
    const struct tp_workload_run *runs[] = {before, after};
    *pair = (struct tp_run_pair){.host = tp_host_speed_of(&before->steps.times, &after->steps.times),
                                 .holds_the_rest = holds_the_rest(runs),
                                 .without_own_cost =
                                     before->steps.times.knows_own_cost && after->steps.times.knows_own_cost};
    TP_FREED tp_matched_groups matched = tp_match_steps(&pair->load, runs);
    const char *refusal = matched.count ? other_loop(runs) : tp_lack_of_common_load(runs);
    if (refusal)
        return refusal;
    struct tp_timing sides[TP_SIDES] = {0};
    double counts[TP_SIDES];
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        struct tp_timing recorded =
            with_their_order(tp_matched_mean(&matched, side), &runs[side]->steps.profile.leader->steps);
        struct tp_timing mean = as_judged(pair, recorded);
        pair->own_effect += (side == TP_AFTER ? 1 : -1) * log(recorded.ns / mean.ns);
        double scale = side == TP_BEFORE ? pair->load.scale : 1;
        tp_timing_add(&sides[side], &mean, scale);
        counts[side] = (double)runs[side]->steps.profile.count / scale;
    }
    struct tp_timing usual[] = {tp_without_long_steps(sides[TP_BEFORE]),
                                tp_without_long_steps(sides[TP_AFTER])};
    set_figure(pair, TP_FIGURE_USUAL, usual, counts);
    pair->host_effect = set_figure(pair, TP_FIGURE_STEP, sides, counts);
    add_the_rest(pair, runs, sides);
    set_figure(pair, TP_FIGURE_WITH_THE_REST, sides, counts);
    if (pair->holds_the_rest)
        pair->figures[TP_FIGURE_STEP] = pair->figures[TP_FIGURE_WITH_THE_REST];
    struct tp_ratio *tail = &pair->figures[TP_FIGURE_TAIL];
    *tail = before->steps.times.serves && after->steps.times.serves ? compare_tails(pair, &matched)
                                                                    : (struct tp_ratio){.log = NAN};
    tail->log -= pair->host_effect + log(pair->load.scale);
    tail->load = pair->load.doubt;
    // The slowest steps can be all host, or none.
    tp_extend_reach(&tail->host, pair->host_effect - log(pair->host.high));
    tp_extend_reach(&tail->host, pair->host_effect - log(pair->host.low));
    tp_extend_reach(&tail->host, pair->host_effect);
    pair->neighbours =
        tp_neighbours_of(runs, pair->load.scale, pair->figures[TP_FIGURE_STEP].log, pair->host_effect);
    TP_EACH_IN(ratio, pair->figures, TP_FIGURE_LOOP)
        tp_extend_reach(&ratio->neighbours, -pair->neighbours.on_gpu - pair->neighbours.on_host);
    compare_kinds(pair, &matched);
    pair->figures[TP_FIGURE_LOOP] = compare_loops(runs, pair);
    return NULL;
}
