// Sums a summary's rows over its processes, by any parts of their key. Every view is one such grouping.
#pragma once

#include "converters/profile/tally.h"

enum {
    TP_BY_NAME = 1 << 0,
    TP_BY_BUILD = 1 << 1,
    TP_BY_SHAPE = 1 << 2,
    TP_BY_SCALARS = 1 << 3,
    TP_BY_STACK = 1 << 4,
};

enum {
    TP_IN_STEADY = 1 << TPAGENT__PHASE__PHASE_STEADY,
    TP_IN_WARM_UP = 1 << TPAGENT__PHASE__PHASE_WARM_UP,
    TP_IN_AUTOTUNING = 1 << TPAGENT__PHASE__PHASE_AUTOTUNING,
    TP_IN_ANY_PHASE = TP_IN_STEADY | TP_IN_WARM_UP | TP_IN_AUTOTUNING,
};

struct tp_group {
    // The parts that were not asked for are NULL.
    struct tp_key key;
    struct tp_stats stats;
    // Further durations that a view shows beside stats. They start empty, and are released with the groups.
    struct tp_stats companion;
};

struct tp_groups {
    // By falling observed time.
    struct tp_group *items;
    size_t count;
    // Over all groups.
    uint64_t runs;
    uint64_t total_ns;
    double estimated_ns;
};

// by is a set of TP_BY_*, and phases one of TP_IN_*. The caller releases the result.
struct tp_groups tp_summary_group(const struct tp_summary *summary, enum tp_table table, unsigned by,
                                  unsigned phases);
// Takes the rows, and leaves the tally empty.
struct tp_groups tp_groups_from_tally(struct tp_tally *tally);
void tp_groups_release(struct tp_groups *groups);
