// Says which operators two runs call more or less often, and which got another back end.
#include "converters/findings/explanation.h"

// Of the change that is being explained.
#define LEAST_SHARE 0.2
// Numbers of calls that differ by less are the same.
#define COUNT_NOISE 0.05

enum {
    SHOWN_OPERATORS = 3,
};

struct survey {
    const struct tp_cost_pair *costs;
    double direction;
    enum tp_cost_measure measure;
    double least;
};

static double growth_of(const struct survey *survey, const struct tp_cost_group *group)
{
    return survey->direction * (tp_measured(&group->sides[TP_AFTER], survey->measure) -
                                tp_measured(&group->sides[TP_BEFORE], survey->measure));
}

// The program calls the same operator, and PyTorch now does it with others.
static bool describe_back_end(struct tp_finding *finding, const struct survey *survey, const char *outer)
{
    TP_FREED tp_cost_groups operators = tp_costs_by(survey->costs, TP_BY(outer) | TP_BY(op), 1);
    TP_SORT_BY(op, operators, -fabs(tp_effect_ns(op)));
    struct tp_phrases names[TP_SIDES] = {0};
    double growth = 0;
    TP_EACH(op, operators) {
        if (op->key.outer != outer || !op->key.op || tp_is_on_both_sides(op))
            continue;
        tp_add_phrase(&names[op->top[TP_AFTER] ? TP_AFTER : TP_BEFORE], tp_quoted(op->key.op));
        growth += growth_of(survey, op);
    }
    // Those that came and went may be only small helpers of one that stayed.
    if (growth <= survey->least || !names[TP_BEFORE].count || !names[TP_AFTER].count)
        return false;
    tp_add_detail(finding, "%s has another back end: %s -> %s", tp_quoted(outer),
                  tp_first_few(&names[TP_BEFORE], SHOWN_OPERATORS),
                  tp_first_few(&names[TP_AFTER], SHOWN_OPERATORS));
    return true;
}

// The operators whose calls moved in that direction, if together they matter.
static void describe_counts(struct tp_finding *finding, const struct survey *survey, double direction)
{
    TP_FREED tp_cost_groups operators = tp_costs_by(survey->costs, TP_BY(op), direction);
    struct tp_phrases counts = {0};
    double effect = 0;
    TP_EACH(op, operators) {
        const struct tp_measures *more = &op->sides[direction > 0 ? TP_AFTER : TP_BEFORE];
        const struct tp_measures *fewer = &op->sides[direction > 0 ? TP_BEFORE : TP_AFTER];
        if (more->calls - fewer->calls <= COUNT_NOISE * fewer->calls)
            continue;
        // What the calls that came or went cost, whatever became of the others.
        effect += (1 - fewer->calls / more->calls) * tp_measured(more, survey->measure);
        const char *calls = tp_counts_phrase(op->sides[TP_BEFORE].calls, op->sides[TP_AFTER].calls);
        tp_add_phrase(&counts, tp_concat(tp_quoted(op->key.op), " ", calls));
    }
    if (effect > survey->least)
        tp_add_detail(finding, "%s calls: %s", direction > 0 ? "more" : "fewer",
                      tp_first_few(&counts, SHOWN_OPERATORS));
}

void tp_describe_operator_changes(struct tp_finding *finding, const struct tp_cost_pair *costs,
                                  double direction, enum tp_cost_measure measure)
{
    struct tp_cost_group all = tp_sum_costs(costs);
    struct survey survey = {.costs = costs, .direction = direction, .measure = measure};
    survey.least = LEAST_SHARE * fabs(growth_of(&survey, &all));
    TP_FREED tp_cost_groups outers = tp_costs_by(costs, TP_BY(outer), direction);
    TP_EACH(outer, outers)
        if (tp_is_on_both_sides(outer) && growth_of(&survey, outer) > survey.least &&
            describe_back_end(finding, &survey, outer->key.outer))
            return;
    describe_counts(finding, &survey, direction);
    // A fused operator that gave way to many is news, however little it cost.
    survey.least /= measure == TP_MEASURE_RUNS ? 10 : 1;
    describe_counts(finding, &survey, -direction);
}
