// Two runs' ledgers as costs: all of a step's time but compute.
#pragma once

#include "converters/compare/cost.h"
#include "converters/compare/workload.h"

// The profiles are the runs' own, or those of one process in each. A row's steps is the share of them that
// have it, and all else is on the workload's scale.
struct tp_cost_pair tp_ledger_costs(const struct tp_workload_run *const runs[TP_SIDES],
                                    const struct tp_step_profile *const profiles[TP_SIDES]);
// How much longer the rows with that cause take after than before.
double tp_cause_effect_ns(const struct tp_cost_pair *costs, enum tp_cause cause);
// How many timed calls with that cause a step makes on that scale, other than asynchronous ones.
double tp_calls_per_step(const struct tp_workload_run *run, const struct tp_step_profile *profile,
                         enum tp_cause cause);
