// How a kernel differs between two runs. The caller frees each list's items. Callable from any thread.
#pragma once

#include "converters/kernel/listing.h"
#include "converters/profile/key.h"

struct tp_changed_fact {
    const char *name;
    // Each is NULL where that run lacks the fact.
    const char *before;
    const char *after;
};

struct tp_changed_line {
    // '-', '+', or ' ' for an equal line near those.
    char mark;
    const struct tp_listed_line *line;
    // Equal lines were left out before it.
    bool follows_gap;
};

typedef TP_ARRAY(struct tp_changed_fact) tp_changed_facts;
typedef TP_ARRAY(struct tp_changed_line) tp_changed_lines;

// Those of the keys' shapes and builds.
tp_changed_facts tp_compare_facts(const struct tp_key *before, const struct tp_key *after);
// Sets changes, unless a run lacks the listing's text.
bool tp_compare_listings(const tp_listing *before, const tp_listing *after, tp_changed_lines *changes);
