#include "converters/findings/operator_changes.h"

#include <math.h>

// Of the change that is being explained.
#define LEAST_SHARE 0.2
// Numbers of calls that differ by less are the same.
#define COUNT_NOISE 0.05

enum {
    SHOWN_OPERATORS = 3,
};

struct survey {
    const struct tp_costs *costs;
    double direction;
    enum tp_hotspot_measure measure;
    double least;
};

static struct tp_cost_key name_key(const struct tp_cost *cost)
{
    return (struct tp_cost_key){{(uintptr_t)cost->key.op}};
}

static struct tp_cost_key outer_key(const struct tp_cost *cost)
{
    return (struct tp_cost_key){{(uintptr_t)cost->key.outer}};
}

static double effect_of(const struct tp_cost_group *group, enum tp_hotspot_measure measure)
{
    return measure == TP_MEASURE_TIME ? tp_group_effect_ns(group)
                                      : group->sides[TP_AFTER].count - group->sides[TP_BEFORE].count;
}

// The operators that only that side has, by falling time. Returns how many.
static size_t say_operators_of(struct tp_buffer *phrase, const struct tp_costs *costs, enum tp_side side)
{
    struct tp_cost_groups names = tp_group_costs(costs, name_key, side == TP_AFTER ? 1 : -1);
    size_t count = 0;
    for (size_t i = 0; i < names.list.count; i++) {
        if (names.list.items[i].top[!side] || count++ >= SHOWN_OPERATORS)
            continue;
        tp_buffer_text(phrase, count > 1 ? ", " : "");
        tp_quote(phrase, names.list.items[i].top[side]->key.op);
    }
    if (count > SHOWN_OPERATORS)
        tp_buffer_printf(phrase, " and %zu more", count - SHOWN_OPERATORS);
    free(names.list.items);
    return count;
}

// Whether the operators that came and went are what changed, rather than small helpers of one that stayed.
static bool exchange_matters(const struct tp_costs *costs, const struct survey *survey)
{
    struct tp_cost_groups names = tp_group_costs(costs, name_key, survey->direction);
    double effect = 0;
    for (size_t i = 0; i < names.list.count; i++)
        if (!names.list.items[i].top[TP_BEFORE] || !names.list.items[i].top[TP_AFTER])
            effect += effect_of(&names.list.items[i], survey->measure);
    free(names.list.items);
    return survey->direction * effect > survey->least;
}

// The program calls the same operator, and PyTorch now does it with others.
static bool describe_back_end(struct tp_diff_finding *finding, const struct survey *survey, const char *outer)
{
    struct tp_costs inside = {0};
    for (size_t i = 0; i < survey->costs->rows.count; i++)
        if (survey->costs->rows.items[i].key.outer == outer)
            TP_PUSH(inside.rows, survey->costs->rows.items[i]);
    struct tp_buffer phrase = {0};
    tp_quote(&phrase, outer);
    tp_buffer_text(&phrase, " has another back end: ");
    bool changed = exchange_matters(&inside, survey) && say_operators_of(&phrase, &inside, TP_BEFORE);
    tp_buffer_text(&phrase, " -> ");
    changed = changed && say_operators_of(&phrase, &inside, TP_AFTER);
    if (changed)
        tp_add_detail(finding, &phrase);
    tp_buffer_release(&phrase);
    free(inside.rows.items);
    return changed;
}

static bool describe_back_ends(struct tp_diff_finding *finding, const struct survey *survey)
{
    struct tp_cost_groups outers = tp_group_costs(survey->costs, outer_key, survey->direction);
    bool found = false;
    for (size_t i = 0; !found && i < outers.list.count; i++) {
        const struct tp_cost_group *outer = &outers.list.items[i];
        if (outer->top[TP_BEFORE] && outer->top[TP_AFTER] &&
            survey->direction * effect_of(outer, survey->measure) > survey->least)
            found = describe_back_end(finding, survey, outer->top[TP_AFTER]->key.outer);
    }
    free(outers.list.items);
    return found;
}

static bool count_moved(const struct tp_cost_group *group, double direction)
{
    double before = group->sides[TP_BEFORE].calls;
    double after = group->sides[TP_AFTER].calls;
    return direction * (after - before) > COUNT_NOISE * fmin(before, after);
}

// The operators whose calls moved in that direction, if together they matter.
static void describe_counts(struct tp_diff_finding *finding, const struct survey *survey, double direction)
{
    struct tp_cost_groups names = tp_group_costs(survey->costs, name_key, direction);
    struct tp_buffer phrase = {0};
    double effect = 0;
    size_t count = 0;
    tp_buffer_text(&phrase, direction > 0 ? "more calls: " : "fewer calls: ");
    for (size_t i = 0; i < names.list.count; i++) {
        const struct tp_cost_group *group = &names.list.items[i];
        if (!count_moved(group, direction))
            continue;
        // What the calls that came or went cost, whatever became of the others.
        const struct tp_measures *more = &group->sides[direction > 0 ? TP_AFTER : TP_BEFORE];
        double share = 1 - group->sides[direction > 0 ? TP_BEFORE : TP_AFTER].calls / more->calls;
        effect += share * (survey->measure == TP_MEASURE_TIME ? more->ns : more->count);
        if (count++ >= SHOWN_OPERATORS)
            continue;
        tp_buffer_text(&phrase, count > 1 ? ", " : "");
        tp_quote(&phrase, tp_group_example(group)->key.op);
        tp_buffer_char(&phrase, ' ');
        tp_say_counts(&phrase, group->sides[TP_BEFORE].calls, group->sides[TP_AFTER].calls);
    }
    if (count > SHOWN_OPERATORS)
        tp_buffer_printf(&phrase, " and %zu more", count - SHOWN_OPERATORS);
    if (count && effect > survey->least)
        tp_add_detail(finding, &phrase);
    tp_buffer_release(&phrase);
    free(names.list.items);
}

void tp_describe_operator_changes(struct tp_diff_finding *finding, const struct tp_costs *costs,
                                  double direction, enum tp_hotspot_measure measure)
{
    struct tp_cost_group all = tp_sum_costs(costs);
    struct survey survey = {costs, direction, measure, LEAST_SHARE * fabs(effect_of(&all, measure))};
    if (describe_back_ends(finding, &survey))
        return;
    describe_counts(finding, &survey, direction);
    // A fused operator that gave way to many is news, however little it cost.
    survey.least /= measure == TP_MEASURE_RUNS ? 10 : 1;
    describe_counts(finding, &survey, -direction);
}
