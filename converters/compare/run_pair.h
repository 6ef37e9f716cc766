// Compares the steps of two runs like for like: the same loop, kind and load, on a host of one speed.
#pragma once

#include "converters/compare/host_speed.h"
#include "converters/compare/matched_steps.h"
#include "converters/compare/neighbours.h"

// What a verdict can go by.
enum tp_judged_figure {
    TP_FIGURE_STEP,
    // With its share of what lies between, beside and after the steps.
    TP_FIGURE_WITH_THE_REST,
    // With the long steps clipped.
    TP_FIGURE_USUAL,
    // A server's p99.
    TP_FIGURE_TAIL,
    // All steps together, where each does less by an unknown amount.
    TP_FIGURE_LOOP,
    TP_FIGURES,
};

struct tp_run_pair {
    struct tp_ratio figures[TP_FIGURES];
    struct tp_load_match load;
    struct tp_host_speed host;
    // The logarithm that was taken out of the step for it.
    double host_effect;
    // The agent's own cost is taken out if both runs know it, and this is what it added to that logarithm.
    bool without_own_cost;
    double own_effect;
    struct tp_neighbours neighbours;
    // A server's prefill, decode and mixed steps.
    struct {
        struct tp_kind_change {
            const char *name;
            double relative;
        } items[3];
        size_t count;
    } kinds;
    // One run's steps hold work that the other sets apart, so the step's figure is that with the rest.
    bool holds_the_rest;
    // What each part of the rest costs a step more than before. more_often_ns is the part of beside_ns that
    // would remain if each series of those steps took no longer.
    double between_ns;
    double beside_ns;
    double more_often_ns;
    double after_ns;
};

// Both runs have steps. Returns why they cannot be compared, or NULL.
const char *tp_compare_pair(struct tp_run_pair *pair, const struct tp_workload_run *before,
                            const struct tp_workload_run *after);
