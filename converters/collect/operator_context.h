// Tells from a run's scopes, or from XLA's ranges, what the program asked for. One thread at a time.
#pragma once

#include "converters/profile/operators.h"
#include "converters/trace/entries.h"

// Remembers what it has described of one segment. Start from {names, backward_caller}. It uses no entry's
// slot.
struct tp_contexts {
    struct tp_names *names;
    // That of the process, or NULL.
    const struct tp_call *backward_caller;
    struct tp_map known;
};

void tp_contexts_release(struct tp_contexts *contexts);

// All of the key but its kernel, which lives until the contexts are released. Each entry may be NULL.
const struct tp_key *tp_operator_context(struct tp_contexts *contexts, const struct tp_scope *scope,
                                         const struct tp_site *site, const struct tp_range *range);

// The scope that a key takes its name and inputs from, or NULL.
struct tp_scope *tp_innermost_operator(struct tp_scope *scope);
// The innermost of XLA's ranges around a range, which may be itself. Accepts and may return NULL.
const struct tp_range *tp_xla_range(const struct tp_range *range);
