// The time of two runs as one list of rows, each with the part of the program that asked for it.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/profile/operators.h"

enum tp_side {
    TP_BEFORE,
    TP_AFTER,
    TP_SIDES,
};

struct tp_cost {
    // A row of the ledger has only the stack of its blame here, and its events as runs.
    struct tp_key key;
    struct tp_key blame;
    // The share of the steps that have such a row.
    double recurrence;
    // Per step, or per unit of work where kernels are judged.
    struct tp_measures figures;
    // Of key.kernel.
    size_t track;
    enum tp_side side;
};

struct tp_costs {
    TP_ARRAY(struct tp_cost) rows;
};

// The rows that have something in common, summed on each side.
struct tp_cost_group {
    struct tp_measures sides[TP_SIDES];
    // The row that took the most time on each side, or NULL.
    const struct tp_cost *top[TP_SIDES];
};

struct tp_cost_groups {
    TP_ARRAY(struct tp_cost_group) list;
};

// What tells groups apart, compared by its bytes.
struct tp_cost_key {
    uintptr_t parts[4];
};

// Leaves out the rows whose key is all zero. The groups point into costs, and the caller frees the list. They
// are ordered by how far their time moved in the direction, which is 1 or -1.
struct tp_cost_groups tp_group_costs(const struct tp_costs *costs,
                                     struct tp_cost_key (*key_of)(const struct tp_cost *), double direction);
struct tp_cost_group tp_sum_costs(const struct tp_costs *costs);

static inline double tp_group_effect_ns(const struct tp_cost_group *group)
{
    return group->sides[TP_AFTER].ns - group->sides[TP_BEFORE].ns;
}

// From the new run, if that has the group.
static inline const struct tp_cost *tp_group_example(const struct tp_cost_group *group)
{
    return group->top[group->top[TP_AFTER] ? TP_AFTER : TP_BEFORE];
}
