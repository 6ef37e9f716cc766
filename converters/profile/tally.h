// Durations summed by key and phase. A zeroed tp_tally is empty.
#pragma once

#include "converters/profile/summary.h"
#include "converters/util/map.h"

struct tp_tally_row {
    struct tp_key key;
    Tpagent__Phase phase;
    struct tp_stats stats;
    // The row of another tally that this one was added to, or NULL.
    struct tp_tally_row *merged;
    // For whoever fills the tally.
    void *slot;
};

struct tp_tally {
    // In the order in which they were made, until sorted. A row stays at its address.
    struct tp_tally_row **rows;
    size_t count;
    size_t capacity;
    struct tp_map by_key;
};

void tp_tally_release(struct tp_tally *tally);
// NULL if there is no such row.
struct tp_tally_row *tp_tally_find(const struct tp_tally *tally, const struct tp_key *key,
                                   Tpagent__Phase phase);
// Makes an empty row if there is none.
struct tp_tally_row *tp_tally_row(struct tp_tally *tally, const struct tp_key *key, Tpagent__Phase phase);
// By falling total time, and by content among equals.
void tp_tally_sort(struct tp_tally *tally);
