#include "converters/profile/tally.h"

#include "converters/util/memory.h"

#include <stdlib.h>
#include <string.h>

void tp_tally_release(struct tp_tally *tally)
{
    for (size_t i = 0; i < tally->count; i++) {
        tp_stats_release(&tally->rows[i]->stats);
        free(tally->rows[i]);
    }
    free(tally->rows);
    tp_map_free(&tally->by_key, NULL);
    *tally = (struct tp_tally){0};
}

// Without padding, so that its bytes can be a map's key.
struct identity {
    struct tp_key key;
    uintptr_t phase;
};

struct tp_tally_row *tp_tally_find(const struct tp_tally *tally, const struct tp_key *key,
                                   Tpagent__Phase phase)
{
    return tp_map_get(&tally->by_key, &(struct identity){*key, phase}, sizeof(struct identity));
}

struct tp_tally_row *tp_tally_row(struct tp_tally *tally, const struct tp_key *key, Tpagent__Phase phase)
{
    struct tp_map_entry *entry =
        tp_map_put(&tally->by_key, &(struct identity){*key, phase}, sizeof(struct identity));
    if (entry->value)
        return entry->value;
    struct tp_tally_row *row = tp_alloc(1, sizeof *row);
    row->key = *key;
    row->phase = phase;
    entry->value = row;
    tally->rows = tp_grow(tally->rows, &tally->capacity, tally->count + 1, sizeof(void *));
    tally->rows[tally->count++] = row;
    return row;
}

static int order_texts(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : TP_COMPARE(a != NULL, b != NULL);
}

static int order_calls(const struct tp_call *a, const struct tp_call *b)
{
    for (; a && b && a != b; a = a->caller, b = b->caller) {
        int order = strcmp(a->file, b->file);
        order = order ? order : TP_COMPARE(a->line, b->line);
        order = order ? order : strcmp(a->function, b->function);
        if (order)
            return order;
    }
    return TP_COMPARE(a != NULL, b != NULL);
}

static int by_falling_time(const void *left, const void *right)
{
    const struct tp_tally_row *a = *(struct tp_tally_row *const *)left;
    const struct tp_tally_row *b = *(struct tp_tally_row *const *)right;
    int order = TP_COMPARE(b->stats.total_ns, a->stats.total_ns);
    order = order ? order : order_texts(a->key.name, b->key.name);
    order = order ? order : tp_facts_order(a->key.build, b->key.build);
    order = order ? order : tp_facts_order(a->key.shape, b->key.shape);
    order = order ? order : tp_facts_order(a->key.scalars, b->key.scalars);
    order = order ? order : order_calls(a->key.stack, b->key.stack);
    return order ? order : TP_COMPARE(a->phase, b->phase);
}

void tp_tally_sort(struct tp_tally *tally)
{
    if (tally->count)
        qsort(tally->rows, tally->count, sizeof(struct tp_tally_row *), by_falling_time);
}
