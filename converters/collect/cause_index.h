// Numbers the causes of one process's time, each a key of the ledger, so that adding to one costs an
// addition. Their stacks have only their telling frames. Memory is bounded: once it is full, new causes lose
// their stacks. It uses the slots of sites. One thread at a time.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/trace/entries.h"

enum {
    // The number of the unknown cause.
    TP_NO_CAUSE_NUMBER = 0,
};

// A place and thread that hands work to the GPU.
struct tp_origin {
    const struct tp_call *path;
    uint32_t thread;
    bool python;
    // The causes for its kernels, and for the short gaps before them.
    uint32_t compute;
    uint32_t launch_rate;
    // A hash of the path's innermost function, which stays the same when lines move or callers change.
    uint32_t identity;
};

struct tp_stack_facts {
    const struct tp_call *path;
    // Equal for equal whole stacks of Python, in any segment. 0 for any other.
    uint64_t hash;
    // As tp_compiler_of.
    const char *compiler;
    // What a well-known library is doing there, or NULL.
    const char *activity;
    bool known;
};

struct tp_cause_index {
    struct tp_names *names;
    struct tp_map numbers;
    struct tp_map origins;
    // For the current segment, by the ids of its stacks and locations.
    TP_ARRAY(struct tp_stack_facts) stacks;
    TP_ARRAY(struct tp_frame_facts) frames;
    struct tp_names *whole_stacks;
};

void tp_cause_index_init(struct tp_cause_index *causes);
void tp_cause_index_release(struct tp_cause_index *causes);
void tp_cause_index_end_segment(struct tp_cause_index *causes);

// Its stacks must be from causes->names. Its detail may be any text.
uint32_t tp_cause_number(struct tp_cause_index *causes, struct tp_key cause);
// Of the Python stack if there is one, else of the native one. Either may be NULL.
struct tp_stack_facts tp_cause_index_stack(struct tp_cause_index *causes, const struct tp_stack *python,
                                           const struct tp_stack *native);
struct tp_origin *tp_cause_index_origin(struct tp_cause_index *causes, const struct tp_site *site);

static inline const struct tp_key *tp_cause_at(const struct tp_cause_index *causes, uint32_t number)
{
    return (const struct tp_key *)causes->numbers.entries.items[number].key;
}

// NULL without a site. It lives as long as causes.
static inline const struct tp_origin *tp_origin_of(struct tp_cause_index *causes, struct tp_site *site)
{
    if (site && !site->slot)
        site->slot = tp_cause_index_origin(causes, site);
    return site ? site->slot : NULL;
}
