#include "converters/compare/cost.h"

void tp_add_cost(struct tp_cost_pair *costs, enum tp_side side, struct tp_key key, struct tp_measures sum)
{
    TP_PUSH(costs->sides[side].rows, (struct tp_row){.key = key, .sum = sum});
}

void tp_cost_pair_release(struct tp_cost_pair *costs)
{
    tp_table_release(&costs->sides[TP_BEFORE]);
    tp_table_release(&costs->sides[TP_AFTER]);
}

static tp_cost_groups group_costs(const struct tp_cost_pair *costs, tp_grouping *key_of, uint64_t dimensions,
                                  double direction)
{
    tp_cost_groups groups = {0};
    TP_SCOPED(tp_table) keys = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_EACH(row, costs->sides[side].rows) {
            struct tp_key key = key_of ? key_of(costs->names, row) : tp_key_by(&row->key, dimensions);
            if (!key_of && memcmp(&key, &(struct tp_key){0}, sizeof key) == 0)
                continue;
            size_t position = tp_table_position(&keys, &key);
            struct tp_cost_group *group =
                position < groups.count ? &groups.items[position] : TP_APPEND(groups);
            group->key = key;
            tp_measures_add(&group->sides[side], &row->sum, 1);
            if (!group->top[side] || row->sum.ns > group->top[side]->sum.ns)
                group->top[side] = row;
        }
    }
    // Equal ones go by the order of their examples.
    TP_SORT_BY(group, groups, (uintptr_t)tp_example(group));
    TP_SORT_BY(group, groups, group->top[TP_AFTER] != NULL);
    TP_SORT_BY(group, groups, -direction * tp_effect_ns(group));
    return groups;
}

tp_cost_groups tp_group_costs(const struct tp_cost_pair *costs, tp_grouping *key_of, double direction)
{
    return group_costs(costs, key_of, 0, direction);
}

tp_cost_groups tp_costs_by(const struct tp_cost_pair *costs, uint64_t dimensions, double direction)
{
    return group_costs(costs, NULL, dimensions, direction);
}

struct tp_cost_group tp_sum_costs(const struct tp_cost_pair *costs)
{
    return (struct tp_cost_group){
        .sides = {tp_table_total(&costs->sides[TP_BEFORE]), tp_table_total(&costs->sides[TP_AFTER])}};
}

struct tp_key tp_by_own_line(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.stack = tp_line_identity(names, tp_user_call(tp_cost_stack(&row->key)))};
}

struct tp_key tp_by_cause(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, TP_BY(cause) | (row->key.cause == TP_CAUSE_COPY ? TP_BY(detail) : 0));
}

// A line goes by its text where that was recorded, because any edit above it changes its number.
const struct tp_call *tp_line_identity(struct tp_names *names, const struct tp_call *call)
{
    if (!call)
        return NULL;
    bool has_text = call->source[0];
    return tp_names_call(names, (struct tp_call){.function = call->function,
                                                 .source = call->source,
                                                 .line = has_text ? 0 : call->line,
                                                 .source_digest = has_text ? call->source_digest : 0});
}

const struct tp_call *tp_asking_call(const struct tp_call *stack)
{
    const struct tp_call *model = tp_model_call(stack);
    return model && model->line ? model : tp_user_call(stack);
}
