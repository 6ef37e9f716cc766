#include "converters/compare/cost.h"

static void add_cost(struct tp_cost_group *group, const struct tp_cost *cost)
{
    const struct tp_cost **top = &group->top[cost->side];
    tp_measures_add(&group->sides[cost->side], &cost->figures, 1);
    if (!*top || cost->figures.ns > (*top)->figures.ns)
        *top = cost;
}

static int by_falling_effect(const void *left, const void *right, void *direction)
{
    double sign = *(double *)direction;
    int order = TP_COMPARE(sign * tp_group_effect_ns(right), sign * tp_group_effect_ns(left));
    return order ? order : TP_COMPARE(tp_group_example(left), tp_group_example(right));
}

struct tp_cost_groups tp_group_costs(const struct tp_costs *costs,
                                     struct tp_cost_key (*key_of)(const struct tp_cost *), double direction)
{
    struct tp_cost_groups groups = {0};
    struct tp_map places = {0};
    for (size_t i = 0; i < costs->rows.count; i++) {
        struct tp_cost_key key = key_of(&costs->rows.items[i]);
        if (!(key.parts[0] | key.parts[1] | key.parts[2] | key.parts[3]))
            continue;
        const struct tp_map_entry *entry = tp_map_put(&places, &key, sizeof key);
        size_t place = (size_t)(entry - places.entries.items);
        add_cost(place < groups.list.count ? &groups.list.items[place] : TP_APPEND(groups.list),
                 &costs->rows.items[i]);
    }
    tp_map_release(&places);
    if (groups.list.count)
        qsort_r(groups.list.items, groups.list.count, sizeof *groups.list.items, by_falling_effect,
                &direction);
    return groups;
}

struct tp_cost_group tp_sum_costs(const struct tp_costs *costs)
{
    struct tp_cost_group sum = {0};
    for (size_t i = 0; i < costs->rows.count; i++)
        add_cost(&sum, &costs->rows.items[i]);
    return sum;
}
