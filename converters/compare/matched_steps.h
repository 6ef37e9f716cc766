// Finds the steps of two runs that were given the same load, and weighs them by one mix.
#pragma once

#include "converters/compare/workload.h"

struct tp_load_match {
    enum tp_division division;
    // A label, marks or the model's input tell how much a step does.
    bool is_known;
    // How many of the baseline's steps do the work of one new step.
    double scale;
    // What the load may still have done to the ratio of the steps.
    struct tp_reach doubt;
    // Of the steps of both runs, those that were matched.
    double share;
};

struct tp_matched_group {
    const struct tp_step_group *sides[TP_SIDES];
    // They add up to 1.
    double weight;
};

typedef TP_ARRAY(struct tp_matched_group) tp_matched_groups;

// Both runs have steps. The caller frees the groups, of which there are none if no load is in both.
tp_matched_groups tp_match_steps(struct tp_load_match *match,
                                 const struct tp_workload_run *const runs[TP_SIDES]);
// Those of one kind, from that position on. They are borrowed.
tp_matched_groups tp_groups_of_kind(const tp_matched_groups *matched, size_t first);
struct tp_timing tp_matched_mean(const tp_matched_groups *matched, enum tp_side side);
// Such as "9.1 requests and 44 tokens". NULL if nothing tells.
const char *tp_load_phrase(const struct tp_workload_run *run);
const char *tp_lack_of_common_load(const struct tp_workload_run *const runs[TP_SIDES]);
