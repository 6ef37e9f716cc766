// The launches of a segment that still wait for their runs, in a hash table by correlation id. Every kernel
// run passes through it, so it is inline. tp_open_launches_grow readies a zeroed table.
#pragma once

#include "converters/trace/events.h"

enum {
    TP_FIRST_BUCKET_BITS = 10,
};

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

static inline void tp_open_launches_grow(struct tp_open_launches *table)
{
    TP_FREED struct tp_open_launch **old = table->buckets;
    size_t old_count = table->bucket_count;
    table->bucket_bits = old ? table->bucket_bits + 1 : TP_FIRST_BUCKET_BITS;
    table->bucket_count = (size_t)1 << table->bucket_bits;
    table->buckets = tp_alloc(table->bucket_count, sizeof(struct tp_open_launch *));
    table->multiplier = (uint64_t)tp_monotonic_ns() * UINT64_C(0x9e3779b97f4a7c15) | 1;
    for (size_t i = 0; old && i < old_count; i++) {
        for (struct tp_open_launch *open = old[i], *next; open; open = next) {
            next = open->next;
            open->next = NULL;
            *tp_open_launches_find(table, open->launch.correlation) = open;
        }
    }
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
