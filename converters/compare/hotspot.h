// Finds the smallest part of a program that holds a change.
#pragma once

#include "converters/compare/cost.h"

enum tp_cost_measure {
    TP_MEASURE_TIME,
    TP_MEASURE_RUNS,
};

// It is all that fits each of its members that is not NULL. With none, the change is spread over everything.
struct tp_hotspot {
    // With its children. Its path has '*' where equal layers are taken together.
    const struct tp_call *module;
    const char *module_class;
    const char *scope;
    const char *phase;
    const char *operator_name;
    const char *kind;
    // A line, or with whole_function the line that moved most of a function, and all that it calls.
    const struct tp_call *frame;
    bool whole_function;
    // Its rows.
    struct tp_cost_pair costs;
};

// Moves the hotspot's rows out of costs, which must be from tp_add_cost, with the work_kind of each kernel.
// cause is a key of tp_by_cause to search within, or NULL. direction is 1 for what grew and -1 for what
// shrank.
struct tp_hotspot tp_take_hotspot(struct tp_cost_pair *costs, const struct tp_key *cause,
                                  enum tp_cost_measure measure, double direction);

static inline void tp_hotspot_release(struct tp_hotspot *hotspot)
{
    tp_cost_pair_release(&hotspot->costs);
}

static inline double tp_measured(const struct tp_measures *sum, enum tp_cost_measure measure)
{
    return measure == TP_MEASURE_TIME ? sum->ns : sum->count;
}
