// Load is what the outside world sets: a server's requests and tokens, or a step's samples. A trainer's
// padding and sequence length are its own doing. Nothing is scaled unless its size is known.
#include "converters/compare/matched_steps.h"

// The steps that are found can be this many more or fewer than those that a label counts.
#define MISCOUNTED_STEPS 1.5

enum {
    // A loop whose steps launch this many different sets of grids follows its input. One with fewer may only
    // have occasional work.
    FEWEST_SHAPES = 8,
};

// A level of traffic: the groups of one kind and about as many requests.
static int compare_traffic(const struct tp_step_group *a, const struct tp_step_group *b)
{
    return a->kind != b->kind ? TP_COMPARE((uintptr_t)a->kind, (uintptr_t)b->kind)
                              : TP_COMPARE(a->requests, b->requests);
}

static int compare_groups(const struct tp_step_group *a, const struct tp_step_group *b)
{
    int order = compare_traffic(a, b);
    order = order ? order : TP_COMPARE(a->size, b->size);
    return order ? order : TP_COMPARE(a->next_size, b->next_size);
}

static double steps_at_traffic(const tp_step_groups *groups, const struct tp_step_group *like)
{
    double count = 0;
    TP_EACH(group, *groups)
        count += compare_traffic(group, like) == 0 ? group->count : 0;
    return count;
}

// How certain the difference of two means of so many steps is.
static double certainty(double count, double other_count)
{
    return 1 / (1 / count + 1 / other_count);
}

tp_matched_groups tp_groups_of_kind(const tp_matched_groups *matched, size_t first)
{
    tp_matched_groups own = {matched->items + first, .count = 1};
    while (first + own.count < matched->count &&
           own.items[own.count].sides[TP_AFTER]->kind == own.items->sides[TP_AFTER]->kind)
        own.count++;
    return own;
}

// Prompts have so many lengths that few find a match. So those that do stand for all steps of their traffic.
static void weigh(tp_matched_groups *matched, const tp_step_groups *olds, const tp_step_groups *news)
{
    double total = 0;
    for (size_t first = 0, next = 0; first < matched->count; first = next) {
        const struct tp_step_group *like = matched->items[first].sides[TP_AFTER];
        double found = 0, weight = certainty(steps_at_traffic(olds, like), steps_at_traffic(news, like));
        for (; next < matched->count && compare_traffic(matched->items[next].sides[TP_AFTER], like) == 0;
             next++)
            found += matched->items[next].weight;
        TP_EACH_IN(group, matched->items + first, next - first)
            group->weight *= weight / found;
        total += weight;
    }
    TP_EACH(group, *matched)
        group->weight /= total;
}

static tp_matched_groups match_by(struct tp_load_match *match,
                                  const struct tp_workload_run *const runs[TP_SIDES],
                                  enum tp_division division)
{
    tp_matched_groups matched = {0};
    const tp_step_groups *olds = &runs[TP_BEFORE]->steps.times.groups[division];
    const tp_step_groups *news = &runs[TP_AFTER]->steps.times.groups[division];
    size_t next = 0;
    double count = 0;
    TP_EACH(now, *news) {
        while (next < olds->count && compare_groups(&olds->items[next], now) < 0)
            next++;
        if (next == olds->count || compare_groups(&olds->items[next], now) != 0)
            continue;
        const struct tp_step_group *old = &olds->items[next];
        TP_PUSH(matched, (struct tp_matched_group){{old, now}, certainty(old->count, now->count)});
        count += old->count + now->count;
    }
    double all = (double)(runs[TP_BEFORE]->steps.profile.count + runs[TP_AFTER]->steps.profile.count);
    *match = (struct tp_load_match){division, .scale = 1, .share = count / all};
    weigh(&matched, olds, news);
    return matched;
}

struct tp_timing tp_matched_mean(const tp_matched_groups *matched, enum tp_side side)
{
    struct tp_timing mean = {0};
    TP_EACH(group, *matched)
        tp_timing_add(&mean, &group->sides[side]->mean, group->weight);
    return mean;
}

static tp_matched_groups match_as_they_are(struct tp_load_match *match,
                                           const struct tp_workload_run *const runs[TP_SIDES])
{
    tp_matched_groups matched = match_by(match, runs, TP_BY_STEP_KIND);
    return matched.count ? matched : match_by(match, runs, TP_UNDIVIDED);
}

// Each group counts by its time.
static double ratio_of_units(const tp_matched_groups *matched)
{
    double sum = 0, weight = 0;
    TP_EACH(group, *matched) {
        const struct tp_step_group *old = group->sides[TP_BEFORE], *now = group->sides[TP_AFTER];
        if (!(old->units > 0 && now->units > 0))
            continue;
        sum += group->weight * old->mean.ns * (now->units / old->units - 1);
        weight += group->weight * old->mean.ns;
    }
    return weight > 0 ? 1 + sum / weight : 1;
}

// Whether the marks of both runs count the same thing.
static bool have_sizes(const struct tp_run_times *old, const struct tp_run_times *now)
{
    const double *a = old->load.mean, *b = now->load.mean;
    if (isnan(a[TP_UNIT_SAMPLE]) != isnan(b[TP_UNIT_SAMPLE]) ||
        isnan(a[TP_UNIT_REQUEST]) != isnan(b[TP_UNIT_REQUEST]) ||
        (isnan(a[TP_UNIT_SAMPLE]) && isnan(a[TP_UNIT_TOKEN]) != isnan(b[TP_UNIT_TOKEN])))
        return false;
    return old->groups[TP_BY_MARKED_SIZE].count && now->groups[TP_BY_MARKED_SIZE].count;
}

static size_t shared_shapes(const Tpagent__Steps *old, const Tpagent__Steps *now)
{
    size_t shared = 0;
    for (size_t i = 0; i < old->n_signatures; i++)
        for (size_t k = 0; k < now->n_signatures; k++)
            shared += old->signatures[i] == now->signatures[k];
    return shared;
}

// Without marks, a step's thread blocks stand for its load. That holds only if both runs have the same
// kernels for the same input. Otherwise the blocks may be what the commit changed.
static tp_matched_groups match_unmarked(struct tp_load_match *match,
                                        const struct tp_workload_run *const runs[TP_SIDES])
{
    const Tpagent__Steps *old = &runs[TP_BEFORE]->steps.profile.leader->steps;
    const Tpagent__Steps *now = &runs[TP_AFTER]->steps.profile.leader->steps;
    bool varies = TP_MIN(old->n_signatures, now->n_signatures) >= FEWEST_SHAPES &&
                  !runs[TP_BEFORE]->steps.times.trains && !runs[TP_AFTER]->steps.times.trains;
    tp_matched_groups by_blocks =
        varies ? match_by(match, runs, TP_BY_THREAD_BLOCKS) : (tp_matched_groups){0};
    size_t shared = shared_shapes(old, now);
    if (by_blocks.count && shared) {
        match->is_known = true;
        return by_blocks;
    }
    tp_matched_groups matched = match_as_they_are(match, runs);
    if (by_blocks.count)
        tp_extend_reach(
            &match->doubt,
            log(tp_matched_mean(&by_blocks, TP_AFTER).ns / tp_matched_mean(&by_blocks, TP_BEFORE).ns *
                tp_matched_mean(&matched, TP_BEFORE).ns / tp_matched_mean(&matched, TP_AFTER).ns));
    free(by_blocks.items);
    match->is_known = old->input_samples && now->input_samples;
    // The steps that showed the input are few. If all launched the same grids, they were not typical.
    if (match->is_known && shared < TP_MAX(old->n_signatures, now->n_signatures))
        match->scale = (double)now->input_samples / (double)old->input_samples;
    return matched;
}

static double scale_by_label(const struct tp_workload_run *before, const struct tp_workload_run *after)
{
    double counts[] = {tp_all_steps(before), tp_all_steps(after)};
    double scale = counts[TP_BEFORE] / counts[TP_AFTER] * after->work / before->work;
    return fabs(scale - 1) > MISCOUNTED_STEPS / fmin(counts[TP_BEFORE], counts[TP_AFTER]) ? scale : 1;
}

// Any two runs of a server share a step or two, as the first requests come in.
static bool only_strays(const tp_matched_groups *matched, double share)
{
    double pairs = 0;
    TP_EACH(group, *matched)
        pairs += fmin(group->sides[TP_BEFORE]->count, group->sides[TP_AFTER]->count);
    return pairs < TP_FEWEST_FOR_SPREAD && 2 * share < 1;
}

tp_matched_groups tp_match_steps(struct tp_load_match *match,
                                 const struct tp_workload_run *const runs[TP_SIDES])
{
    const struct tp_run_times *old = &runs[TP_BEFORE]->steps.times, *now = &runs[TP_AFTER]->steps.times;
    bool is_marked = have_sizes(old, now);
    tp_matched_groups matched;
    if (is_marked && (old->serves || now->serves)) {
        matched = match_by(match, runs, TP_BY_MARKED_SIZE);
        // Within a class of sizes, time grows with the size or hardly at all.
        tp_extend_reach(&match->doubt, -log(ratio_of_units(&matched)));
        match->is_known = true;
        matched.count = only_strays(&matched, match->share) ? 0 : matched.count;
        return matched;
    }
    if (runs[TP_BEFORE]->has_work && runs[TP_AFTER]->has_work) {
        matched = match_as_they_are(match, runs);
        match->scale = scale_by_label(runs[TP_BEFORE], runs[TP_AFTER]);
        match->is_known = true;
        return matched;
    }
    matched = is_marked ? match_by(match, runs, TP_BY_MARKED_SIZE) : match_unmarked(match, runs);
    if (is_marked && 2 * match->share <= 1) {
        free(matched.items);
        matched = match_as_they_are(match, runs);
    }
    match->is_known |= is_marked;
    match->scale = is_marked ? ratio_of_units(&matched) : match->scale;
    // Each of fewer samples takes longer in any program, since a step has fixed costs.
    tp_extend_reach(&match->doubt, fmin(log(match->scale), 0));
    return matched;
}

const char *tp_load_phrase(const struct tp_workload_run *run)
{
    const char *phrase = NULL;
    for (enum tp_load_unit unit = 0; unit <= TP_UNIT_TOKEN; unit++) {
        double mean = run->steps.times.load.mean[unit];
        if (isnan(mean))
            continue;
        const char *amount = tp_text("%.*f", mean < 100 && mean != round(mean), mean);
        phrase = tp_text("%s%s%s %s%s", phrase ? phrase : "", phrase ? " and " : "", amount,
                         tp_load_unit_names[unit], mean == 1 ? "" : "s");
    }
    uint64_t samples = run->steps.profile.leader->steps.input_samples;
    return phrase || !samples ? phrase : tp_text("%" PRIu64 " sample%s", samples, tp_plural(samples));
}

const char *tp_lack_of_common_load(const struct tp_workload_run *const runs[TP_SIDES])
{
    return tp_text("they have no load in common: a step of the baseline had %s, and one of the new run %s",
                   tp_load_phrase(runs[TP_BEFORE]), tp_load_phrase(runs[TP_AFTER]));
}
