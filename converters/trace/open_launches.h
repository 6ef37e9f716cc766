// The launches of a segment that still wait for their runs, in a hash table by correlation id. Every kernel
// run passes through it, so most of it is inline. tp_open_launches_grow readies a zeroed table.
#pragma once

#include "converters/trace/events.h"

struct tp_open_launch {
    struct tp_launch launch;
    struct tp_open_launch *next;
    bool has_timed_run;
};

struct tp_open_launches {
    struct tp_open_launch **buckets;
    size_t bucket_count;
    unsigned bucket_bits;
    uint64_t multiplier;
    size_t count;
    struct tp_open_launch *spare;
    struct tp_arena memory;
};

void tp_open_launches_grow(struct tp_open_launches *table);
// All table->count of them by correlation id, in an array that the caller frees.
struct tp_open_launch **tp_open_launches_sorted(const struct tp_open_launches *table);

// The link that points to the launch, or to NULL where it would belong. It holds until the table changes.
static inline struct tp_open_launch **tp_open_launches_find(const struct tp_open_launches *table,
                                                            uint64_t correlation)
{
    // Consecutive ids, which are the rule, fall in consecutive buckets. The high bits are mixed by a random
    // multiplier, so that no file can choose ids that collide.
    uint64_t scattered = (correlation >> table->bucket_bits) * table->multiplier >> (64 - table->bucket_bits);
    struct tp_open_launch **link = &table->buckets[(correlation + scattered) & (table->bucket_count - 1)];
    while (*link && (*link)->launch.correlation != correlation)
        link = &(*link)->next;
    return link;
}

// Room for a launch, for the caller to fill and insert.
static inline struct tp_open_launch *tp_open_launches_take(struct tp_open_launches *table)
{
    struct tp_open_launch *open = table->spare;
    if (!open)
        return tp_arena_alloc(&table->memory, sizeof *open);
    table->spare = open->next;
    // The launches of a large frame do not fit in the cache.
    __builtin_prefetch(table->spare, 1);
    return open;
}

static inline void tp_open_launches_insert(struct tp_open_launches *table, struct tp_open_launch **link,
                                           struct tp_open_launch *open)
{
    open->next = *link;
    *link = open;
    if (++table->count > table->bucket_count / 2)
        tp_open_launches_grow(table);
}

static inline void tp_open_launches_remove(struct tp_open_launches *table, struct tp_open_launch **link)
{
    struct tp_open_launch *open = *link;
    *link = open->next;
    open->next = table->spare;
    table->spare = open;
    table->count--;
}
