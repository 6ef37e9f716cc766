// The charges of two runs' ledgers as costs: all of a step's time but compute.
#pragma once

#include "converters/compare/cost.h"
#include "converters/query/step_profile.h"

// scales multiply each side's figures. The caller frees the rows.
struct tp_costs tp_ledger_costs(const struct tp_step_profile *const profiles[TP_SIDES],
                                const double scales[TP_SIDES]);
// How much longer the rows with that cause take after than before.
double tp_cause_effect_ns(const struct tp_costs *costs, enum tp_cause cause);
// How many timed calls with that cause a step makes, other than asynchronous ones.
double tp_calls_per_step(const struct tp_step_profile *profile, enum tp_cause cause);
// Keys for tp_group_costs. The first has the cause, and a copy's direction and memory. The second adds the
// user's innermost function.
struct tp_cost_key tp_cause_key(const struct tp_cost *cost);
struct tp_cost_key tp_cause_and_function_key(const struct tp_cost *cost);
