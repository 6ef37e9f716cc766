// Ids count up, so a ring that they index is walked in order, where a hash table would miss the processor's
// caches at every step. A launch that is still open when its place comes round again moves to a table.
#include "agent/writer/awaited_launches.h"

#include "agent/core/hash_table.h"

#include <stdlib.h>

enum {
    RING_PLACES = 1 << 17,
    MAX_SPARE_LAUNCHES = 1 << 15,
};

static struct {
    struct tp_awaited_launch *ring[RING_PLACES];
    size_t ring_count;
    struct tp_hash_table overtaken;
    struct tp_awaited_launch *spares;
    size_t spare_count;
} awaited;

static uint32_t id_of(const struct tp_awaited_launch *launch)
{
    return (uint32_t)launch->correlation;
}

static void release(struct tp_awaited_launch *launch)
{
    if (awaited.spare_count == MAX_SPARE_LAUNCHES) {
        free(launch);
        return;
    }
    launch->next_spare = awaited.spares;
    awaited.spares = launch;
    awaited.spare_count++;
}

static struct tp_awaited_launch *acquire(void)
{
    struct tp_awaited_launch *launch = awaited.spares;
    if (!launch)
        return malloc(sizeof *launch);
    awaited.spares = launch->next_spare;
    __builtin_prefetch(awaited.spares, 1);
    awaited.spare_count--;
    return launch;
}

size_t tp_awaited_launch_count(void)
{
    return awaited.ring_count + awaited.overtaken.count;
}

struct tp_awaited_launch *tp_awaited_launch(uint32_t id)
{
    struct tp_awaited_launch *launch = awaited.ring[id % RING_PLACES];
    return launch && id_of(launch) == id ? launch : tp_hash_table_get(&awaited.overtaken, id);
}

bool tp_awaited_launch_add(const struct tp_awaited_launch *fields)
{
    struct tp_awaited_launch **place = &awaited.ring[id_of(fields) % RING_PLACES];
    struct tp_awaited_launch *launch = acquire();
    if (!launch || (*place && !tp_hash_table_put(&awaited.overtaken, id_of(*place), *place))) {
        free(launch);
        return false;
    }
    awaited.ring_count += !*place;
    *launch = *fields;
    *place = launch;
    return true;
}

void tp_awaited_launch_remove(struct tp_awaited_launch *launch)
{
    struct tp_awaited_launch **place = &awaited.ring[id_of(launch) % RING_PLACES];
    if (*place == launch) {
        *place = NULL;
        awaited.ring_count--;
    } else {
        tp_hash_table_remove(&awaited.overtaken, id_of(launch));
    }
    release(launch);
}

struct filter {
    bool (*keep)(struct tp_awaited_launch *launch, void *context);
    void *context;
};

static bool keep_or_release(void *launch, void *argument)
{
    const struct filter *filter = argument;
    bool kept = filter->keep(launch, filter->context);
    if (!kept)
        release(launch);
    return kept;
}

void tp_awaited_launches_filter(bool (*keep)(struct tp_awaited_launch *launch, void *context), void *context)
{
    struct filter filter = {keep, context};
    tp_hash_table_filter(&awaited.overtaken, keep_or_release, &filter);
    size_t unvisited = awaited.ring_count;
    for (struct tp_awaited_launch **place = awaited.ring; unvisited; place++) {
        if (!*place)
            continue;
        unvisited--;
        if (!keep_or_release(*place, &filter)) {
            *place = NULL;
            awaited.ring_count--;
        }
    }
}
