#include "agent/context/nvtx/started.h"

#include "agent/context/nvtx/lock.h"
#include "agent/core/hash_table.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"

#include <stdlib.h>
#include <sys/queue.h>

enum {
    MAX_RANGES = 8192,
    // When one ends, the next launch defines all those within it anew.
    MAX_NAMES_OF_A_LAUNCH = 32,
};

// A server may have hundreds of "request" ranges open, and a kernel is in "request" once.
struct name {
    TAILQ_ENTRY(name) by_age;
    uint64_t hash;
    uint32_t ranges;
    // Since when one or more have been open.
    struct tp_range_start start;
    const char *domain;
    char text[];
};

struct range {
    struct name *name;
    struct tp_range_start start;
    uint32_t thread;
};

// Under the NVTX lock.
static struct {
    struct tp_hash_table ranges;
    struct tp_hash_table names;
    TAILQ_HEAD(name_list, name) by_age;
    uint64_t last_id;
    // Counts changes to the names. A launch reads it without the lock, and takes that only if it has changed.
    _Atomic uint64_t version;
} started = {.by_age = TAILQ_HEAD_INITIALIZER(started.by_age)};

static struct name *hold_name(struct tp_started_range range)
{
    uint64_t hash = tp_range_hash(range.name);
    struct name *name = tp_hash_table_get(&started.names, hash);
    if (!name) {
        size_t size = strlen(range.name.text) + 1;
        name = malloc(sizeof *name + size);
        if (!name || !tp_hash_table_put(&started.names, hash, name)) {
            free(name);
            return NULL;
        }
        *name = (struct name){.hash = hash, .start = range.start, .domain = range.name.domain};
        memcpy(name->text, range.name.text, size);
        TAILQ_INSERT_TAIL(&started.by_age, name, by_age);
        tp_add_relaxed(&started.version, 1);
    }
    name->ranges++;
    return name;
}

static void release(struct range *range)
{
    struct name *name = range->name;
    free(range);
    if (!name || --name->ranges)
        return;
    tp_hash_table_remove(&started.names, name->hash);
    TAILQ_REMOVE(&started.by_age, name, by_age);
    free(name);
    tp_add_relaxed(&started.version, 1);
}

uint64_t tp_started_add(struct tp_started_range range)
{
    tp_nvtx_lock();
    uint64_t id = ++started.last_id;
    struct range *kept = started.ranges.count < MAX_RANGES ? malloc(sizeof *kept) : NULL;
    if (kept)
        *kept = (struct range){hold_name(range), range.start, range.thread};
    if (!kept || !kept->name || !tp_hash_table_put(&started.ranges, id, kept)) {
        tp_add_relaxed(&tp_lost.spans, 1);
        if (kept)
            release(kept);
    }
    tp_nvtx_unlock();
    return id;
}

bool tp_started_remove(uint64_t id, struct tp_started_range *range, char text[TP_MAX_RANGE_TEXT_BYTES])
{
    tp_nvtx_lock();
    struct range *kept = tp_hash_table_remove(&started.ranges, id);
    bool was_open = kept != NULL;
    if (was_open) {
        memcpy(text, kept->name->text, strlen(kept->name->text) + 1);
        *range = (struct tp_started_range){{kept->name->domain, text}, kept->start, kept->thread};
        release(kept);
    }
    tp_nvtx_unlock();
    return was_open;
}

bool tp_started_refresh(struct tp_range_list *copy, uint64_t *version)
{
    if (*version == tp_load_relaxed(&started.version))
        return false;
    tp_range_list_clear(copy);
    tp_nvtx_lock();
    *version = tp_load_relaxed(&started.version);
    size_t count = started.names.count;
    struct name *name = TAILQ_LAST(&started.by_age, name_list);
    for (size_t i = 1; i < tp_min(count, MAX_NAMES_OF_A_LAUNCH); i++)
        name = TAILQ_PREV(name, name_list, by_age);
    for (; name; name = TAILQ_NEXT(name, by_age))
        tp_range_list_add(copy, (struct tp_range_name){name->domain, name->text}, name->start);
    tp_nvtx_unlock();
    if (count > MAX_NAMES_OF_A_LAUNCH)
        tp_warn_once(
            "start/end ranges of over %d names are open at once: a kernel belongs to the newest only",
            MAX_NAMES_OF_A_LAUNCH);
    return true;
}
