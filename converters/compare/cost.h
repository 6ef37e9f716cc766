// The time of two runs side by side, and its groups by what both have in common. A table's difference would
// lose what the rules need besides: each side's own sum, which side has a group at all, and an example of it.
#pragma once

#include "converters/compare/workload.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/operators.h"

struct tp_cost_pair {
    struct tp_names *names;
    // Per step, or per unit of work where kernels are judged.
    struct tp_table sides[TP_SIDES];
};

struct tp_cost_group {
    struct tp_key key;
    struct tp_measures sides[TP_SIDES];
    // The row that took the most time on each side, or NULL.
    const struct tp_row *top[TP_SIDES];
};

// They point into their costs. Declare it TP_FREED.
typedef TP_ARRAY(struct tp_cost_group) tp_cost_groups;

// Adds a row of its own, whether or not the side has that key, so that each keeps its share of the steps.
void tp_add_cost(struct tp_cost_pair *costs, enum tp_side side, struct tp_key key, struct tp_measures sum);
void tp_cost_pair_release(struct tp_cost_pair *costs);

// Both order the groups by how far their time moved in the direction, which is 1 or -1. The second takes a
// set of TP_BY, and leaves out the rows that have none of those.
tp_cost_groups tp_group_costs(const struct tp_cost_pair *costs, tp_grouping *key_of, double direction);
tp_cost_groups tp_costs_by(const struct tp_cost_pair *costs, uint64_t dimensions, double direction);
// It has no examples.
struct tp_cost_group tp_sum_costs(const struct tp_cost_pair *costs);

// ledger_costs.c: two runs' ledgers as costs, which is all of a step's time but compute.
// The profiles are the runs' own, or those of one process in each. A row's steps is the share of them that
// have it, and all else is on the workload's scale.
struct tp_cost_pair tp_ledger_costs(const struct tp_workload_run *const runs[TP_SIDES],
                                    const struct tp_step_profile *const profiles[TP_SIDES]);
// How much longer the rows with that cause take after than before.
double tp_cause_effect_ns(const struct tp_cost_pair *costs, enum tp_cause cause);
// How many timed calls with that cause a step makes on that scale, other than asynchronous ones.
double tp_calls_per_step(const struct tp_workload_run *run, const struct tp_step_profile *profile,
                         enum tp_cause cause);

// By the user's own line.
tp_grouping tp_by_own_line;
// By the cause, and a copy's direction and memory.
tp_grouping tp_by_cause;

// One frame for the same line of a program in any run. Accepts NULL.
const struct tp_call *tp_line_identity(struct tp_names *names, const struct tp_call *call);
// The line that asked for the work: in a library's model if there is one, else the user's own.
const struct tp_call *tp_asking_call(const struct tp_call *stack);

// Whoever waits for the GIL could be anywhere. The thread that holds it is the one to change.
static inline const struct tp_call *tp_cost_stack(const struct tp_key *key)
{
    return key->cause == TP_CAUSE_GIL && key->other ? key->other : key->stack;
}

static inline double tp_effect_ns(const struct tp_cost_group *group)
{
    return group->sides[TP_AFTER].ns - group->sides[TP_BEFORE].ns;
}

static inline bool tp_is_on_both_sides(const struct tp_cost_group *group)
{
    return group->top[TP_BEFORE] && group->top[TP_AFTER];
}

// From the new run, if that has the group.
static inline const struct tp_row *tp_example(const struct tp_cost_group *group)
{
    return group->top[group->top[TP_AFTER] ? TP_AFTER : TP_BEFORE];
}
