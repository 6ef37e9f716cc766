// The launches of a segment that still wait for their runs, by correlation id. Empty when zeroed.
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

// Consecutive ids, which are the rule, fall in consecutive buckets. The high bits are mixed by a random
// multiplier, so that no file can choose ids that collide.
static inline struct tp_open_launch **tp_launch_bucket(const struct tp_open_launches *table,
                                                       uint64_t correlation)
{
    uint64_t scattered = (correlation >> table->bucket_bits) * table->multiplier >> (64 - table->bucket_bits);
    return &table->buckets[(correlation + scattered) & (table->bucket_count - 1)];
}

static inline struct tp_open_launch *tp_open_launches_find(const struct tp_open_launches *table,
                                                           uint64_t correlation)
{
    struct tp_open_launch *open = table->count ? *tp_launch_bucket(table, correlation) : NULL;
    while (open && open->launch.correlation != correlation)
        open = open->next;
    return open;
}

// No open launch may have its correlation id.
void tp_open_launches_add(struct tp_open_launches *table, const struct tp_launch *launch);
void tp_open_launches_remove(struct tp_open_launches *table, struct tp_open_launch *open);
// All table->count of them by correlation id, in an array that the caller frees.
struct tp_open_launch **tp_open_launches_sorted(const struct tp_open_launches *table);
void tp_open_launches_free(struct tp_open_launches *table);
