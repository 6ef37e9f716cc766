// Numbers the blames of one process, so that charging time costs an addition. Their stacks have only the
// user's own frames. Memory is bounded: once it is full, new blames lose their stacks. One thread at a time.
#pragma once

#include "converters/profile/ledger.h"
#include "converters/trace/entries.h"

enum {
    // The number of the blame whose cause is unknown.
    TP_UNKNOWN_BLAME = 0,
};

// A place and thread that hands work to the GPU.
struct tp_origin {
    const struct tp_call *path;
    uint32_t thread;
    bool python;
    // The blames for its kernels, and for the short gaps before them.
    uint32_t compute;
    uint32_t launch_rate;
};

struct tp_stack_facts {
    const struct tp_call *path;
    // Equal for equal whole stacks, in any segment. 0 without a stack.
    uint64_t hash;
    // As tp_compiler_of.
    const char *compiler;
    bool known;
};

struct tp_blames {
    struct tp_names *names;
    struct tp_map numbers;
    struct tp_map origins;
    struct tp_arena memory;
    // For the current segment, by the ids of its entries.
    TP_ARRAY(struct tp_stack_facts) stacks;
    TP_ARRAY(const struct tp_origin *) sites;
    struct tp_names *whole_stacks;
};

void tp_blames_init(struct tp_blames *blames);
void tp_blames_release(struct tp_blames *blames);
void tp_blames_end_segment(struct tp_blames *blames);

// Its stacks must be from blames->names. Its detail may be any text.
uint32_t tp_blame_number(struct tp_blames *blames, struct tp_blame blame);
// Of the Python stack if there is one, else of the native one. Either may be NULL.
struct tp_stack_facts tp_blames_stack(struct tp_blames *blames, const struct tp_stack *python,
                                      const struct tp_stack *native);
const struct tp_origin *tp_blames_new_origin(struct tp_blames *blames, const struct tp_site *site);

static inline const struct tp_blame *tp_blame_at(const struct tp_blames *blames, uint32_t number)
{
    return (const struct tp_blame *)blames->numbers.entries.items[number].key;
}

// NULL without a site. It lives as long as blames.
static inline const struct tp_origin *tp_origin_of(struct tp_blames *blames, const struct tp_site *site)
{
    if (!site)
        return NULL;
    const struct tp_origin *known =
        site->facts->id < blames->sites.count ? blames->sites.items[site->facts->id] : NULL;
    return known ? known : tp_blames_new_origin(blames, site);
}
